"""ONNX's own node tests, through `tracejit run`.

Each must give ONNX's results, or be refused cleanly if onnx_refused.txt lists it. A GPU takes them
through the Python module instead, since starting CUDA for each would take many minutes.
"""

import json
import re
import struct
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
import pytest
import tracejit as tj
from onnx import TensorProto, helper, numpy_helper

CASES = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"
NAMES = sorted(folder.name for folder in CASES.iterdir())
REFUSED = Path(__file__).with_name("onnx_refused.txt").read_text().split()

# The safetensors package knows no bfloat16 for NumPy.
DTYPES = {
    name: helper.tensor_dtype_to_np_dtype(code)
    for name, code in {
        "BOOL": TensorProto.BOOL,
        "BF16": TensorProto.BFLOAT16,
        "F16": TensorProto.FLOAT16,
        "F32": TensorProto.FLOAT,
        "F64": TensorProto.DOUBLE,
        **{f"I{bits}": getattr(TensorProto, f"INT{bits}") for bits in (8, 16, 32, 64)},
        **{f"U{bits}": getattr(TensorProto, f"UINT{bits}") for bits in (8, 16, 32, 64)},
    }.items()
}
DTYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}


def save_tensors(path, tensors):
    header, data = {}, b""
    for name, array in tensors.items():
        span = [len(data), len(data) + array.nbytes]
        header[name] = {
            "dtype": DTYPE_NAMES[array.dtype],
            "shape": array.shape,
            "data_offsets": span,
        }
        data += array.tobytes()
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


def load_tensors(path):
    contents = path.read_bytes()
    start = 8 + struct.unpack_from("<Q", contents)[0]
    data = contents[start:]
    return {
        name: np.frombuffer(data[slice(*entry["data_offsets"])], DTYPES[entry["dtype"]]).reshape(
            entry["shape"]
        )
        for name, entry in json.loads(contents[8:start]).items()
    }


def stored_tensors(folder, kind, ports):
    """Leaves out what a safetensors file cannot hold: the model is then refused in any case."""
    tensors = {}
    for index, port in enumerate(ports):
        if port.type.HasField("tensor_type"):
            array = numpy_helper.to_array(onnx.load_tensor(folder / f"{kind}_{index}.pb"))
            if array.dtype in DTYPE_NAMES:
                tensors[port.name] = array
    return tensors


def assert_agrees(found, expected):
    """With the tolerances of ONNX's own runner."""
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind in "biu":
        np.testing.assert_array_equal(found, expected)
    else:
        tolerance = 2**-6 if expected.dtype == DTYPES["BF16"] else 1e-3
        np.testing.assert_allclose(
            found.astype(np.float64), expected.astype(np.float64), rtol=tolerance, atol=1e-7
        )


@pytest.fixture
def folder():
    """Numbering each new tmp_path takes longer than a test."""
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


def run_in_this_process(model, given, found, device):
    tensors = tj.safetensors.load_file(given)
    graph = tj.load(model, tensors)
    program = graph.compile(device=device)
    inputs = [tensors[name].to(program.input_device(i)) for i, name in enumerate(graph.input_names)]
    results = program.run(inputs)
    results = [results] if isinstance(results, tj.Tensor) else results
    tj.safetensors.save_file(dict(zip(graph.output_names, results, strict=True)), found)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", NAMES)
def test_node(name, command, device, folder):
    model = CASES / name / "model.onnx"
    data = CASES / name / "test_data_set_0"
    graph = onnx.load(model).graph
    given, found = folder / "in.safetensors", folder / "out.safetensors"
    save_tensors(given, stored_tensors(data, "input", graph.input))
    if device == "cpu" or name in REFUSED:
        run = subprocess.run(
            [command, "run", model, "-i", given, "-o", found],
            capture_output=True,
            text=True,
            timeout=120,
        )
        if name in REFUSED:
            assert run.returncode == 1, "it is listed as refused"
            assert str(model) in run.stderr and "not supported" in run.stderr
            assert not found.exists()
            return
        assert run.returncode == 0, run.stderr
    else:
        run_in_this_process(model, given, found, device)
    outputs = load_tensors(found)
    expected = stored_tensors(data, "output", graph.output)
    assert set(outputs) == set(expected) == {port.name for port in graph.output}
    for port in graph.output:
        assert_agrees(outputs[port.name], expected[port.name])


def test_most_are_supported():
    assert set(REFUSED) <= set(NAMES)
    assert len(NAMES) - len(REFUSED) >= 1100


def test_the_manual_lists_every_importer():
    root = Path(__file__).parents[2]
    imported = set()
    for source in (root / "formats" / "onnx" / "importers").glob("*.c"):
        table = source.read_text().partition("_IMPORTERS[] =")[2]
        imported.update(re.findall(r'^    (?:\{|[A-Z_]+\()"(\w+)"', table, re.MULTILINE))
    manual = (root / "docs" / "onnx.md").read_text()
    listed = manual.partition("| kind | ops |")[2].partition("\n\n")[0]
    assert "Conv" in imported
    assert set(re.findall(r"`(\w+)`", listed)) == imported
