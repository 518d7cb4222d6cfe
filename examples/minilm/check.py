"""Compares the minilm program with PyTorch on batches of several sizes and lengths."""

import argparse
import string
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import torch
from reference import Reference, minilm_config
from safetensors.torch import load_file, save_file
from transformers import BertModel

TOLERANCE = 1e-4

AWKWARD_SENTENCES = [
    "",
    " \t\r\n",
    "--not an option",
    "Don't split e-mail, U.S.A. or $3.50+tax... (really?) ~`^|",
    "ÀÉÎÕÜ Ça İstanbul Straße cafe\u0301 ΟΔΥΣΣΕΥΣ Йод \ufb01ne",
    "東京タワーへ行く、한국어 混合text \uf900",
    "नमस्ते दुनिया مَرْحَبًا สวัสดี",
    "soft\u00adhyphen zero\u200bwidth bell\x07 form\x0cfeed lost\ufffdbyte private\ue000use",
    "no\u00a0break\u3000wide\u2028line \u201cquoted\u201d\u2014dash\u2026",
    "emoji \U0001f600 glued\U0001f600on €5 ©",
    "a[SEP]b [MASK] [mask] [CLS][PAD][UNK] ##ing",
    "x" * 100 + " " + "x" * 101,
    "word " * 253 + "unpronounceable",
]


@dataclass(frozen=True)
class Case:
    name: str
    sentences: list[str]
    batch_size: int


def growing_sentences(count: int) -> list[str]:
    """Sentences of 1, 2, 3... words, so that no two batches have the same length."""
    words = ["the", "quick", "compiler", "fuses", "seven", "tiny", "kernels"]
    return [" ".join(words[(n + i) % len(words)] for i in range(n + 1)) for n in range(count)]


CASES = [
    Case("one short sentence", ["Hello"], 1),
    Case("one at a time", growing_sentences(5), 1),
    Case("batches of 7, then of 2", growing_sentences(23), 7),
    Case("one large batch", growing_sentences(64), 64),
    Case("awkward text, to 256 tokens", AWKWARD_SENTENCES, 4),
]


def write_random_model(folder: Path) -> None:
    """The real architecture, with random weights and a vocabulary of single characters."""
    characters = string.ascii_lowercase + string.digits
    vocab = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "word", "##ing"]
    vocab += [*characters, *string.punctuation, *(f"##{c}" for c in characters)]
    (folder / "vocab.txt").write_text("\n".join(vocab) + "\n", encoding="utf-8")

    # A new model has zero biases, unit norms and almost even attention, which would hide mistakes.
    torch.manual_seed(0)
    fresh = BertModel(minilm_config(len(vocab))).named_parameters()
    weights = {name: value.detach() + 0.05 * torch.randn_like(value) for name, value in fresh}
    save_file(weights, folder / "model.safetensors", metadata={"format": "pt"})


def run_minilm(program: Path, device: str, folder: Path, case: Case) -> dict[str, torch.Tensor]:
    with tempfile.TemporaryDirectory() as scratch:
        saved = f"{scratch}/saved.safetensors"
        options = ["--device", device, "--batch", str(case.batch_size), "--save", saved]
        command = [str(program.resolve()), *options, str(folder), *case.sentences]
        status = subprocess.run(command, stdout=subprocess.DEVNULL, check=False).returncode
        if status != 0:
            raise SystemExit(f"{case.name}: {program} ended with status {status}")
        tensors: dict[str, torch.Tensor] = load_file(saved)
        return tensors


def check(program: Path, device: str, folder: Path) -> bool:
    reference = Reference(folder)
    differences = []
    for case in CASES:
        found = run_minilm(program, device, folder, case)
        expected = reference.embed(case.sentences)
        if not torch.equal(found["ids"], expected["ids"]):
            raise SystemExit(f"{case.name}: the token ids differ from Hugging Face's")
        differences.append((found["embeddings"] - expected["embeddings"]).abs().max())
        print(f"{case.name:30} ids equal, embeddings differ by {differences[-1]:.1e}")
    largest = float(torch.stack(differences).max())
    print(f"largest difference on {device}: {largest:.1e} (tolerance {TOLERANCE:.0e})")
    return largest <= TOLERANCE


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the minilm executable")
    model = parser.add_mutually_exclusive_group(required=True)
    model.add_argument("model_dir", type=Path, nargs="?", help="a folder that download.sh filled")
    model.add_argument("--random", action="store_true", help="use random weights; no download")
    parser.add_argument("--device", default="cpu", help="where minilm runs: cpu or cuda")
    arguments = parser.parse_args()
    if not arguments.program.is_file():
        parser.error(f"{arguments.program}: no such file")

    with tempfile.TemporaryDirectory() as scratch:
        if arguments.random:
            write_random_model(Path(scratch))
        folder = arguments.model_dir or Path(scratch)
        return 0 if check(arguments.program, arguments.device, folder) else 1


if __name__ == "__main__":
    sys.exit(main())
