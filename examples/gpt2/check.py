"""Compares the gpt2 program's greedy tokens with PyTorch's, and the speed of the two."""

import argparse
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import torch
from reference import Reference, gpt2_config, load_tokenizer
from safetensors.torch import save_file
from transformers import GPT2Model

AWKWARD_TEXT = (
    "--not an option  I'm sure they'll say it's O'Neil'S, we'd've ' 's 3.14159 ½²٣ x2y"
    "\t tabs \n\n\n  lines\r\n no\u00a0break\u3000 wide\u2028\x1c\x7f \u00ad"
    " Ça İstanbul Straße cafe\u0301 東京タワー 한국어 नमस्ते \U0001f600\U0001f600 €5"
    " <|endoftext|>after<|endoftext|> <|endoftext aaaaaaaaaaaaa ============   "
)


@dataclass(frozen=True)
class Case:
    name: str
    prompt: str
    new_tokens: int


CASES = [
    Case("no prompt", "", 12),
    Case("one token", "a", 20),
    Case("awkward text", AWKWARD_TEXT, 8),
    Case("up to the last position", " the" * 1020, 10),
    Case("a sentence", "In a shocking finding, scientists discovered", 100),
]


def write_random_model(folder: Path) -> None:
    """GPT-2's smallest size, with random weights and a handful of merges."""
    merges = ["#version: 0.2", "Ġ t", "h e", "Ġt he", "a a", "i n", "aa aa", "= =", "in g"]
    (folder / "merges.txt").write_text("\n".join(merges) + "\n", encoding="utf-8")
    vocab_size = load_tokenizer(folder / "merges.txt").get_vocab_size()

    # A new model has zero biases, unit norms and almost even attention, which would hide mistakes.
    torch.manual_seed(0)
    fresh = GPT2Model(gpt2_config(vocab_size, hidden=768, layers=12)).named_parameters()
    weights = {name: value.detach() + 0.05 * torch.randn_like(value) for name, value in fresh}
    save_file(weights, folder / "model.safetensors", metadata={"format": "pt"})


def run(*command: object) -> tuple[str, str]:
    """What the command wrote to stdout and to stderr."""
    done = subprocess.run([str(word) for word in command], capture_output=True, check=False)
    errors = done.stderr.decode(errors="replace").strip()
    if done.returncode != 0:
        raise SystemExit(f"{command[0]} ended with status {done.returncode}: {errors}")
    return done.stdout.decode(errors="replace"), errors


def check(arguments: argparse.Namespace, folder: Path, scratch: Path) -> bool:
    reference = Reference(folder, arguments.device)
    gpt2 = [arguments.program.resolve(), "--device", arguments.device]
    gpt2 += ["--threads", arguments.threads]
    if arguments.aot:
        run(*gpt2, "--library", scratch, folder)
        run(Path(__file__).resolve().parent / "build_standalone.sh", scratch)

    all_equal = True
    for case in CASES:
        expected = reference.generate(case.prompt, case.new_tokens)
        ids, speed = run(*gpt2, "--ids", "--tokens", case.new_tokens, folder, case.prompt)
        is_equal = [int(word) for word in ids.split()] == expected
        if arguments.aot:
            merges = folder / "merges.txt"
            text, _ = run(scratch / "standalone", merges, case.prompt, case.new_tokens)
            is_equal &= text == reference.text_of(expected) + "\n"
        verdict = "equal" if is_equal else "DIFFERENT"
        print(f"{case.name:24} {len(expected):4} tokens {verdict}; {speed}", end="")
        print(f", and {reference.tokens_a_second:.1f} in PyTorch")
        all_equal &= is_equal
    return all_equal


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the gpt2 executable")
    model = parser.add_mutually_exclusive_group(required=True)
    model.add_argument("model_dir", type=Path, nargs="?", help="a folder that download.sh filled")
    model.add_argument("--random", action="store_true", help="use random weights; no download")
    parser.add_argument("--device", default="cpu", help="where both run: cpu or cuda")
    parser.add_argument("--threads", type=int, default=1, help="for both, on the CPU")
    parser.add_argument("--aot", action="store_true", help="also check the standalone program")
    arguments = parser.parse_args()
    if not arguments.program.is_file():
        parser.error(f"{arguments.program}: no such file")
    torch.set_num_threads(arguments.threads)

    with tempfile.TemporaryDirectory() as scratch:
        if arguments.random:
            write_random_model(Path(scratch))
        return 0 if check(arguments, arguments.model_dir or Path(scratch), Path(scratch)) else 1


if __name__ == "__main__":
    sys.exit(main())
