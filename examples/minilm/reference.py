"""Writes PyTorch's token ids and embeddings for some sentences, in the form of `minilm --save`."""

import argparse
from pathlib import Path

import torch
from safetensors.torch import save_file
from transformers import BertConfig, BertModel, BertTokenizer

MAX_TOKENS = 256


def minilm_config(vocab_size: int) -> BertConfig:
    return BertConfig(
        vocab_size=vocab_size,
        hidden_size=384,
        num_hidden_layers=6,
        num_attention_heads=12,
        intermediate_size=1536,
    )


class Reference:
    """The model in a folder, in float32 on the CPU, where TF32 cannot blur the comparison."""

    def __init__(self, folder: Path) -> None:
        for name in ("vocab.txt", "model.safetensors"):
            if not (folder / name).is_file():
                raise SystemExit(f"{folder / name}: no such file; download.sh fetches it")
        self.tokenizer = BertTokenizer.from_pretrained(folder)
        self.model = BertModel.from_pretrained(folder, config=minilm_config(len(self.tokenizer)))

    def embed(self, sentences: list[str]) -> dict[str, torch.Tensor]:
        batch = self.tokenizer(
            sentences, padding=True, truncation=True, max_length=MAX_TOKENS, return_tensors="pt"
        )
        with torch.no_grad():
            hidden = self.model(**batch).last_hidden_state
        is_real = batch["attention_mask"].unsqueeze(-1)
        mean = (hidden * is_real).sum(1) / is_real.sum(1)
        return {"embeddings": torch.nn.functional.normalize(mean), "ids": batch["input_ids"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model_dir", type=Path)
    parser.add_argument("sentences", type=Path, help="a text file with one sentence a line")
    parser.add_argument("output", type=Path, help="the safetensors file to write")
    arguments = parser.parse_args()
    sentences = arguments.sentences.read_text(encoding="utf-8-sig").splitlines()
    save_file(Reference(arguments.model_dir).embed(sentences), arguments.output)


if __name__ == "__main__":
    main()
