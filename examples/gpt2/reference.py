"""GPT-2 in PyTorch. As a program, it writes the stored results that test.sh compares with."""

import argparse
import time
from pathlib import Path

import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import GPT2Config, GPT2LMHeadModel

END_OF_TEXT = "<|endoftext|>"
HEAD_SIZE = 64
POSITIONS = 1024
STORED_TOKENS = 24


def load_tokenizer(merges_path: Path) -> Tokenizer:
    lines = merges_path.read_text(encoding="utf-8").splitlines()[1:]
    merges = [(left, right) for left, right in (line.split(" ") for line in lines)]
    tokens = [*sorted(pre_tokenizers.ByteLevel.alphabet()), *map("".join, merges), END_OF_TEXT]
    tokenizer = Tokenizer(models.BPE({token: i for i, token in enumerate(tokens)}, merges))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens([END_OF_TEXT])
    return tokenizer


def gpt2_config(vocab_size: int, hidden: int, layers: int) -> GPT2Config:
    return GPT2Config(
        vocab_size=vocab_size,
        n_embd=hidden,
        n_layer=layers,
        n_head=hidden // HEAD_SIZE,
        bos_token_id=vocab_size - 1,
        eos_token_id=vocab_size - 1,
    )


class Reference:
    def __init__(self, folder: Path, device: str = "cpu") -> None:
        stored = load_file(folder / "model.safetensors")
        weights = {name.removeprefix("transformer."): value for name, value in stored.items()}
        vocab_size, hidden = weights["wte.weight"].shape
        layers = sum(name.endswith(".ln_1.weight") for name in weights)
        self.model = GPT2LMHeadModel(gpt2_config(vocab_size, hidden, layers))
        # The files also hold causal masks, which the model no longer keeps.
        needed = {name: weights[name] for name in self.model.transformer.state_dict()}
        self.model.transformer.load_state_dict(needed)
        self.model.to(device).eval()
        self.tokenizer = load_tokenizer(folder / "merges.txt")
        self.end_of_text = vocab_size - 1
        self.tokens_a_second = 0.0

    def generate(self, prompt: str, new_tokens: int) -> list[int]:
        """The prompt's ids, then the likeliest token at each step."""
        ids: list[int] = self.tokenizer.encode(prompt).ids or [self.end_of_text]
        pending, cache, times = list(ids), None, []
        for _ in range(min(new_tokens, POSITIONS - len(ids))):
            with torch.inference_mode():
                tokens = torch.tensor([pending], device=self.model.device)
                output = self.model(tokens, cache, use_cache=True)
            pending, cache = [int(output.logits[0, -1].argmax())], output.past_key_values
            ids += pending
            times.append(time.perf_counter())
            if pending == [self.end_of_text]:
                break
        if len(times) > 1:
            self.tokens_a_second = (len(times) - 1) / (times[-1] - times[0])
        return ids

    def text_of(self, ids: list[int]) -> str:
        return str(self.tokenizer.decode(ids, skip_special_tokens=False))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model_dir", type=Path, help="DistilGPT2, from download.sh")
    reference = Reference(parser.parse_args().model_dir)
    stored = Path(__file__).parent / "expected"
    prompt = (stored / "prompt.txt").read_text(encoding="utf-8").rstrip("\n")
    ids = reference.generate(prompt, STORED_TOKENS)
    (stored / "ids.txt").write_text(" ".join(map(str, ids)) + "\n", encoding="utf-8")
    (stored / "text.txt").write_text(reference.text_of(ids) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
