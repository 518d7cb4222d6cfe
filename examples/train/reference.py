"""The same model, batches and optimiser in PyTorch."""

import json
import math
from collections.abc import Iterator
from pathlib import Path

import torch
from torch.nn import functional

CONTEXT = 64
WIDTH = 128
HEADS = 4
LAYERS = 2
STRIDE = 2654435761

Weights = dict[str, torch.Tensor]


def load_weights(checkpoint: Path) -> Weights:
    """Reads the file directly, so that nothing but torch has to be installed."""
    data = checkpoint.read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    weights = {}
    for name, entry in json.loads(data[8:start]).items():
        if name.endswith((".weight", ".bias")):
            first, end = entry["data_offsets"]
            flat = torch.frombuffer(
                bytearray(data[start + first : start + end]), dtype=torch.float32
            )
            weights[name] = flat.reshape(entry["shape"]).clone().requires_grad_()
    return weights


def linear(weights: Weights, name: str, x: torch.Tensor) -> torch.Tensor:
    return functional.linear(x, weights[f"{name}.weight"], weights[f"{name}.bias"])


def layer_norm(weights: Weights, name: str, x: torch.Tensor) -> torch.Tensor:
    return functional.layer_norm(x, (WIDTH,), weights[f"{name}.weight"], weights[f"{name}.bias"])


def block(weights: Weights, name: str, x: torch.Tensor) -> torch.Tensor:
    normed = layer_norm(weights, f"{name}.attention_norm", x)
    parts = linear(weights, f"{name}.query_key_value", normed).chunk(3, -1)
    query, key, value = (part.unflatten(-1, (HEADS, -1)).transpose(1, 2) for part in parts)
    heads = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
    x = x + linear(weights, f"{name}.attention_output", heads.transpose(1, 2).flatten(2))
    hidden = linear(weights, f"{name}.up", layer_norm(weights, f"{name}.mlp_norm", x))
    return x + linear(weights, f"{name}.down", functional.gelu(hidden))


def model_loss(weights: Weights, tokens: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    x = functional.embedding(tokens, weights["token_embeddings.weight"])
    x = x + weights["position_embeddings.weight"][: tokens.shape[1]]
    for layer in range(LAYERS):
        x = block(weights, f"layers.{layer}", x)
    logits = linear(weights, "head", layer_norm(weights, "final_norm", x))
    return functional.cross_entropy(logits.flatten(0, 1), targets.flatten())


def learning_rate(step: int) -> float:
    progress = step / 20
    return 2e-3 * min(progress, 1 / math.sqrt(progress))


def train(weights: Weights, text: bytes, steps: int, rows: int) -> Iterator[float]:
    """Yields each step's loss. It runs on the CPU, where TF32 cannot blur a comparison."""
    optimiser = torch.optim.Adam(weights.values())
    for step in range(1, steps + 1):
        starts = [(step * rows + row) * STRIDE % (len(text) - CONTEXT) for row in range(rows)]
        passages = torch.tensor([list(text[start : start + CONTEXT + 1]) for start in starts])
        optimiser.param_groups[0]["lr"] = learning_rate(step)
        optimiser.zero_grad()
        loss = model_loss(weights, passages[:, :-1], passages[:, 1:])
        loss.backward()
        optimiser.step()
        yield loss.item()
