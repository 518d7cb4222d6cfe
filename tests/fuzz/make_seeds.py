"""Writes each fuzzer's first inputs and its dictionary:  make_seeds.py FOLDER"""

import contextlib
import json
import re
import shutil
import struct
import sys
import warnings
from pathlib import Path

import onnx
import tracejit as tj

ROOT = Path(__file__).parents[2]
NODE_TESTS = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"
LARGEST_SEED = 3000


def with_constant_arguments(folder):
    """All inputs but the first become weights, as a model's axes and shapes usually are."""
    model = onnx.load(folder / "model.onnx")
    for index, port in enumerate(model.graph.input):
        if index > 0 and port.type.HasField("tensor_type"):
            tensor = onnx.load_tensor(folder / "test_data_set_0" / f"input_{index}.pb")
            tensor.name = port.name
            if tensor.ByteSize() < 200:
                model.graph.initializer.append(tensor)
    for port in model.graph.output:
        port.ClearField("type")
    return model


def with_free_sizes(model):
    for port in model.graph.input[:1]:
        for index, dim in enumerate(port.type.tensor_type.shape.dim):
            dim.dim_param = "abcdefgh"[index]
    return model


def onnx_models():
    for index, folder in enumerate(sorted(NODE_TESTS.iterdir())):
        model = with_constant_arguments(folder)
        if model.ByteSize() < LARGEST_SEED:
            yield folder.name, with_free_sizes(model) if index % 2 else model


def sample_parts():
    """For each output of a sample, a file that has only that one."""
    for sample in sorted((ROOT / "tests" / "formats").glob("*.tj")):
        lines = sample.read_text().splitlines()
        outputs = [line for line in lines if line.startswith("output")]
        rest = [line for line in lines if not line.startswith(("output", "sparse output", "end"))]
        for index, output in enumerate(outputs):
            yield f"{sample.stem}_{index}", "\n".join([*rest, output, "end"])


def as_by_hand(text):
    """Where types are left out, a change to one line does not contradict the next."""
    inferred = r"(?! = (?:cast|cap|con|iota|reshape|expand|slice|as_s|argsort|irfft|pad|windows))"
    text = re.sub(r"(?m)^(%\S+): \w+\[[^]]*\]" + inferred, r"\1", text)
    return re.sub(r"(?m) from \w+$", "", text)


def write_graphs(folder):
    """Each model is a seed in its own format, and in the other one if it can be converted."""
    for name, model in onnx_models():
        path = folder / "onnx" / f"{name}.onnx"
        onnx.save(model, path)
        try:
            tj.load(path).save(folder / "text" / f"{name}.tj")
        except tj.Error as error:
            if "not supported: " in str(error):
                path.unlink()
    for name, text in sample_parts():
        path = folder / "weights" / "part.tj"
        path.write_text(text)
        graph = tj.load(path)
        path.unlink()
        graph.save(folder / "text" / f"{name}.tj")
        with contextlib.suppress(tj.Error):
            graph.save(folder / "onnx" / f"{name}.onnx")


def write_safetensors(folder):
    widths = {"BOOL": 1, "U8": 1, "F8_E4M3": 1, "BF16": 2, "I32": 4, "F64": 8, "C64": 8}
    for dtype, width in widths.items():
        header = {
            "__metadata__": {"format": "pt"},
            'a "name"\\': {"dtype": dtype, "shape": [2, 3], "data_offsets": [4, 4 + 6 * width]},
            "empty": {"dtype": dtype, "shape": [0, 5], "data_offsets": [4, 4]},
            "scalar \u00e9": {"dtype": "F32", "shape": [], "data_offsets": [0, 4]},
        }
        text = json.dumps(header).encode()
        contents = struct.pack("<Q", len(text)) + text + bytes(4 + 6 * width)
        (folder / f"{dtype}.safetensors").write_bytes(contents)


def write_dictionary(path, patterns):
    """The short strings in a reader's source are the words that it looks for."""
    sources = "".join(file.read_text() for pattern in patterns for file in ROOT.glob(pattern))
    path.write_text("".join(sorted(set(re.findall(r'"\w{2,32}"', sources)))).replace('""', '"\n"'))


def main(folder):
    warnings.simplefilter("ignore")
    shutil.rmtree(folder, ignore_errors=True)
    for name in "text", "safetensors", "onnx", "weights":
        (folder / name).mkdir(parents=True)
    for weights in (ROOT / "tests" / "formats").glob("*.safetensors"):
        shutil.copy(weights, folder / "weights")
    write_graphs(folder)
    for weights in (folder / "text").glob("*.safetensors"):
        shutil.move(weights, folder / "weights" / weights.name)
    for sample in [*ROOT.glob("examples/**/*.tj"), *ROOT.glob("tests/**/*.tj")]:
        shutil.copy(sample, folder / "text")
    for path in sorted((folder / "text").iterdir())[::2]:
        path.write_text(as_by_hand(path.read_text("latin-1")), "latin-1")
    write_safetensors(folder / "safetensors")
    write_dictionary(folder / "text.dict", ["formats/graph_parse*.c", "ir/op.[ch]"])
    write_dictionary(folder / "safetensors.dict", ["formats/safetensors_header*"])
    write_dictionary(folder / "onnx.dict", ["formats/onnx/*.c", "formats/onnx/importers/*.c"])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
