"""Compares imported models with ONNX Runtime, at several sizes from one import.

    python tests/onnx/check_models.py --binary build/cli/tracejit --folder models [NAME...]

It needs torch, transformers, onnx, onnxscript, onnxruntime and safetensors, and it downloads the
weights from Hugging Face. Exported files stay in the folder for the next run.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import onnxruntime
from safetensors.numpy import load_file, save_file

RANDOM = np.random.default_rng(0)


def tokens(batch, length):
    mask = np.ones((batch, length), np.int64)
    mask[1:, length // 2 + 1 :] = 0
    return {"input_ids": RANDOM.integers(5, 20000, (batch, length)), "attention_mask": mask}


def typed_tokens(batch, length):
    return tokens(batch, length) | {"token_type_ids": RANDOM.integers(0, 2, (batch, length))}


def translation(batch, length, target):
    return tokens(batch, length) | {"decoder_input_ids": tokens(batch, target)["input_ids"]}


def floats(name, *inner):
    """The sizes of a case go to the dimensions that are None, after the batch."""

    def make(batch, *sizes):
        free = iter(sizes)
        shape = [batch] + [size or next(free) for size in inner]
        return {name: RANDOM.standard_normal(shape, np.float32)}

    return make


@dataclass
class Model:
    repository: str
    inputs: Callable
    cases: list[tuple[int, ...]]
    loader: str = ""  # a class of transformers; without one the repository has the ONNX file
    axes: dict[str, dict[int, str]] = field(default_factory=dict)
    options: dict = field(default_factory=dict)
    part: str = ""
    exporters: tuple[str, ...] = ("torchscript", "dynamo")
    tolerance: float = 1e-4


TEXT_AXES = {name: {0: "batch", 1: "length"} for name in ("input_ids", "attention_mask")}
TEXT_CASES = [(2, 9), (1, 1), (3, 33), (1, 200)]
IMAGE_AXES = {"pixel_values": {0: "batch", 2: "height", 3: "width"}}
IMAGE_CASES = [(2, 224, 224), (1, 224, 224), (3, 97, 160), (1, 32, 32)]
IMAGES = floats("pixel_values", 3, None, None)
NO_CACHE = {"use_cache": False}

MODELS = {
    "minilm": Model("Xenova/all-MiniLM-L6-v2", typed_tokens, [*TEXT_CASES, (2, 512)]),
    "resnet18": Model(
        "microsoft/resnet-18", IMAGES, IMAGE_CASES, "AutoModelForImageClassification", IMAGE_AXES
    ),
    "gpt2": Model(
        "openai-community/gpt2", tokens, TEXT_CASES, "AutoModelForCausalLM", TEXT_AXES, NO_CACHE
    ),
    "distilbert": Model(
        "distilbert/distilbert-base-uncased", tokens, TEXT_CASES, "AutoModel", TEXT_AXES
    ),
    "dinov2": Model(
        "facebook/dinov2-small",
        IMAGES,
        [(2, 224, 224), (1, 224, 224), (3, 98, 160)],
        "AutoModel",
        IMAGE_AXES,
    ),
    "t5": Model(
        "google-t5/t5-small",
        translation,
        [(2, 9, 5), (1, 1, 1), (3, 40, 17)],
        "AutoModelForSeq2SeqLM",
        TEXT_AXES | {"decoder_input_ids": {0: "batch", 1: "target"}},
        NO_CACHE,
        exporters=("torchscript",),  # the other fails on this model
    ),
    "whisper-encoder": Model(
        "openai/whisper-tiny",
        floats("input_features", 80, 3000),
        [(2,), (1,)],
        "AutoModel",
        {"input_features": {0: "batch"}},
        part="encoder",
    ),
    "wav2vec2": Model(
        "facebook/wav2vec2-base-960h",
        floats("input_values", None),
        [(2, 4000), (1, 400), (1, 16001)],
        "AutoModelForCTC",
        {"input_values": {0: "batch", 1: "samples"}},
    ),
    "smollm2": Model(
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        tokens,
        TEXT_CASES,
        "AutoModelForCausalLM",
        TEXT_AXES,
        NO_CACHE,
        tolerance=1e-3,  # at some tokens PyTorch's own float32 is 6e-4 from its float64
    ),
}


def export(model, exporter, path):
    import torch
    import transformers

    example = {name: torch.from_numpy(x) for name, x in model.inputs(*model.cases[0]).items()}
    network = getattr(transformers, model.loader).from_pretrained(
        model.repository, dtype=torch.float32
    )

    class FirstOutput(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.network = getattr(network, model.part) if model.part else network

        def forward(self, *inputs):
            return self.network(**dict(zip(example, inputs, strict=True)), **model.options)[0]

    if exporter == "dynamo":
        options = {"dynamic_shapes": (tuple(model.axes[name] for name in example),)}
    else:
        options = {"dynamic_axes": model.axes, "opset_version": 17}
    torch.onnx.export(
        FirstOutput().eval(),
        tuple(example.values()),
        path,
        input_names=list(example),
        output_names=["output"],
        dynamo=exporter == "dynamo",
        **options,
    )


def obtain(model, exporter, path):
    if exporter == "published":
        from huggingface_hub import hf_hub_download

        shutil.copy(hf_hub_download(model.repository, "onnx/model.onnx"), path)
    else:
        export(model, exporter, path)


def worst_error(model, path, binary, device):
    """The largest difference in any case, relative to the largest element of that output."""
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    errors = []
    with tempfile.TemporaryDirectory() as folder:
        graph, given, found = (f"{folder}/{name}" for name in ("model.tj", "in", "out"))
        subprocess.run([binary, "convert", path, graph], check=True)
        for sizes in model.cases:
            inputs = model.inputs(*sizes)
            save_file(inputs, given)
            command = [binary, "run", graph, "-i", given, "-o", found, "--device", device]
            subprocess.run(command, check=True)
            outputs = load_file(found)
            for name, expected in zip(names, session.run(None, inputs), strict=True):
                assert outputs[name].shape == expected.shape
                errors.append(np.abs(outputs[name] - expected).max() / np.abs(expected).max())
    return np.max(errors)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(MODELS))
    parser.add_argument("--binary", default="build/cli/tracejit")
    parser.add_argument("--folder", type=Path, default=Path("build/onnx-models"))
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    all_agree = True
    for name in arguments.names or MODELS:
        model = MODELS[name]
        for exporter in model.exporters if model.loader else ("published",):
            path = arguments.folder / f"{name}-{exporter}.onnx"
            if not path.exists():
                obtain(model, exporter, path)
            error = worst_error(model, path, arguments.binary, arguments.device)
            print(f"{name:16} {exporter:12} {error:.1e}", flush=True)
            all_agree &= bool(error <= model.tolerance)
    return 0 if all_agree else 1


if __name__ == "__main__":
    sys.exit(main())
