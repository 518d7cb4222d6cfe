"""Models with named sizes: imported once, and compared with ONNX Runtime at several sizes."""

import ctypes
import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
import torch.nn.functional as F
import tracejit as tj
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

pytestmark = pytest.mark.filterwarnings("ignore")

AXES = {0: "batch", 2: "height", 3: "width"}
SHAPES = [(2, 4, 12, 10), (1, 4, 7, 9), (3, 4, 17, 6)]
RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def assert_agrees(path, device):
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    model = tj.load(path).compile(device=device)
    for shape in SHAPES:
        x = floats(*shape)
        found = model(tj.from_numpy(x).to(device))
        found = found if isinstance(found, tuple) else (found,)
        for ours, theirs in zip(found, session.run(None, {"x": x}), strict=True):
            np.testing.assert_allclose(ours.cpu().numpy(), theirs, 1e-4, 1e-4, strict=True)


def windows(x):
    batch, channels, height, width = x.shape
    x = F.pad(x, (0, -width % 4, 0, -height % 4))
    x = x.view(batch, channels, x.shape[2] // 4, 4, x.shape[3] // 4, 4)
    return x.permute(0, 2, 4, 3, 5, 1).reshape(-1, 16, channels)


def assigned(x):
    y = x.clone()
    y[:, 1, 2:] = x[:, 0, :-2] * 2
    return y


def attended(x):
    return F.scaled_dot_product_attention(x, x, x, is_causal=True)


def positions(x):
    return torch.arange(x.shape[3], dtype=torch.float32)


KERNEL = torch.from_numpy(floats(4, 2, 3, 3))

FUNCTIONS = {
    "windows": windows,
    "assigned": assigned,
    "attended": attended,
    "positions": lambda x: x + positions(x) / x.shape[3],
    "halves": lambda x: x[:, :, x.shape[2] // 2 :, : (x.shape[3] - 1) // 2],
    "parted": lambda x: x.split([2, x.shape[2] - 2], 2),
    "unbound": lambda x: sum(x.unbind(1)),
    "rolled": lambda x: x.roll((1, -2), (2, 3)).flip(2),
    "repeated": lambda x: x[:1, :, :1].repeat(x.shape[0], 1, 2, 1),
    "expanded": lambda x: x[:, :1].expand(-1, 3, -1, -1),
    "reflected": lambda x: F.pad(x, (2, 1, 0, 3), "reflect"),
    "doubled": lambda x: F.interpolate(x, scale_factor=2),
    "shrunk": lambda x: F.interpolate(x, scale_factor=0.7, mode="bilinear"),
    "recomputed": lambda x: F.interpolate(x, scale_factor=1.5, recompute_scale_factor=True),
    "turned": lambda x: F.interpolate(x, (x.shape[3], x.shape[2]), None, "bicubic", True),
    "sampled": lambda x: F.grid_sample(x, x[:, :2].permute(0, 2, 3, 1), align_corners=False),
    "shuffled": lambda x: F.pixel_shuffle(x, 2),
    "normalized": lambda x: F.normalize(F.group_norm(x, 2)),
    "convolved": lambda x: F.conv_transpose2d(F.conv2d(x, KERNEL, None, 2, 1, 1, 2), KERNEL),
    "ranked": lambda x: (*x.topk(3), x.cumsum(2), x.tril(1)),
}


@pytest.mark.parametrize("dynamo", [False, True], ids=["torchscript", "dynamo"])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_as_pytorch_exports_it(name, dynamo, device, full, tmp_path):
    if dynamo and not full:
        pytest.skip("this exporter takes seconds for each model")
    if dynamo:
        pytest.importorskip("onnxscript")

    class Module(torch.nn.Module):
        def forward(self, x):
            return FUNCTIONS[name](x)

    path = tmp_path / "model.onnx"
    sizes = {"dynamic_shapes": (AXES,)} if dynamo else {"dynamic_axes": {"x": AXES}}
    example = (torch.from_numpy(floats(*SHAPES[0])),)
    torch.onnx.export(Module().eval(), example, path, input_names=["x"], dynamo=dynamo, **sizes)
    assert_agrees(path, device)


def ints(*values):
    return np.array(values, np.int64)


def reals(*values):
    return np.array(values, np.float32)


WINDOW = {"kernel_shape": [3, 2], "strides": [2, 3]}
LAST = np.iinfo(np.int64).max

# What ONNX's node tests have only at fixed sizes, or not at all.
NODES = [
    ("Conv", [floats(3, 4, 3, 2)], WINDOW | {"auto_pad": "SAME_UPPER"}),
    ("Conv", [floats(3, 4, 3, 2)], {"auto_pad": "SAME_LOWER"}),
    (
        "ConvTranspose",
        [floats(4, 3, 3, 4), floats(3)],
        {"auto_pad": "SAME_UPPER", "strides": [2, 3]},
    ),
    ("ConvTranspose", [floats(4, 3, 3, 2)], WINDOW | {"pads": [2, 0, 1, 1]}),
    ("MaxPool", [], {"kernel_shape": [3, 2], "strides": [2, 2], "auto_pad": "SAME_UPPER"}),
    ("MaxPool", [], WINDOW | {"pads": [2, 0, 2, 1], "ceil_mode": 1}),
    ("AveragePool", [], WINDOW | {"auto_pad": "SAME_LOWER"}),
    ("AveragePool", [], WINDOW | {"pads": [2, 0, 0, 1], "count_include_pad": 1}),
    ("AveragePool", [], WINDOW | {"pads": [1, 1, 0, 0], "ceil_mode": 1}),
    ("LpPool", [], WINDOW | {"p": 3, "pads": [1, 0, 1, 1]}),
    ("LRN", [], {"size": 3, "alpha": 0.5}),
    ("Slice", [ints(-2, 8), ints(-LAST, 1), ints(2, 3), ints(-2, -1)], {}),
    ("Slice", [ints(-15, LAST), ints(-100, -8), ints(2, -1), ints(-1, -3)], {}),
    ("Slice", [ints(-LAST, 2), ints(10**9, LAST - 1), ints(2, 3)], {}),
    ("Gather", [ints(-1, 0, 2, -6).reshape(2, 2)], {"axis": 2}),
    ("Pad", [ints(0, 1, 3, 0, 0, 0, 1, 2)], {"mode": "wrap"}),
    ("Pad", [ints(0, 0, -2, 1, 1, 0, 2, -1)], {"mode": "edge"}),
    ("CenterCropPad", [ints(10, 9)], {"axes": [2, 3]}),
    ("Resize", [None, reals(1, 1, 0.4, 1.3)], {"mode": "linear", "antialias": 1}),
    ("Resize", [None, reals(1, 1, 0.5, 2.5)], {"mode": "cubic", "exclude_outside": 1}),
    ("Resize", [None, None, ints(5, 16)], {"axes": [2, 3]}),
    ("Flatten", [], {"axis": -1}),
    ("ArgMax", [], {"axis": 2, "select_last_index": 1}),
    ("CumSum", [np.array(-2)], {"exclusive": 1, "reverse": 1}),
]


def save_node(path, op, constants, attributes, shape, outputs=("y",), dtype="float32", opset=20):
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    names = ["" if value is None else f"c{i}" for i, value in enumerate(constants)]
    graph = helper.make_graph(
        [helper.make_node(op, ["x", *names], outputs, **attributes)],
        op,
        [helper.make_tensor_value_info("x", element, shape)],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(c, n) for c, n in zip(constants, names, strict=True) if n],
    )
    opsets = [helper.make_opsetid("", opset)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=9), path)


@pytest.mark.parametrize(("op", "constants", "attributes"), NODES, ids=[row[0] for row in NODES])
def test_node_with_named_sizes(op, constants, attributes, device, tmp_path):
    path = tmp_path / "model.onnx"
    save_node(path, op, constants, attributes, ["batch", 4, "height", "width"])
    assert_agrees(path, device)


SPECIALS = reals(np.nan, np.inf, -np.inf, -2, 0)
HALVES = np.array([-1, -1, 2], np.float16)
MATRIX = ints(1, 2, 3, 5).reshape(2, 2)

# Where PyTorch's op of the same name answers otherwise.
EDGES = [
    ("Sign", 13, [SPECIALS], {}),
    ("Clip", 6, [SPECIALS], {"min": -1.0}),
    ("Pow", 15, [HALVES[:2], ints(2049)], {}),
    ("Pow", 15, [HALVES, ints(2049, 4096, 3)], {}),
    ("Pow", 15, [reals(-1), ints(2**24 + 1)], {}),
    ("Pow", 15, [reals(-1, -2), ints(2**24 + 1, 3)], {}),
    ("Gemm", 13, [MATRIX, MATRIX, ints(1, 3)], {"alpha": 0.5, "beta": 1.5}),
]


@pytest.mark.parametrize(("op", "opset", "inputs", "attributes"), EDGES, ids=[r[0] for r in EDGES])
def test_an_edge_is_as_in_the_reference(op, opset, inputs, attributes, device, tmp_path):
    path = tmp_path / "model.onnx"
    x, *constants = inputs
    save_node(path, op, constants, attributes, x.shape, dtype=x.dtype, opset=opset)
    (expected,) = ReferenceEvaluator(str(path)).run(None, {"x": x})
    found = tj.load(path).compile(device=device)(tj.from_numpy(x).to(device))
    np.testing.assert_array_equal(found.cpu().numpy(), expected, strict=True)


@pytest.mark.parametrize(
    ("op", "gates", "attributes"),
    [("RNN", 1, {"clip": 0.5}), ("GRU", 3, {"linear_before_reset": 1}), ("LSTM", 4, {})],
)
def test_recurrence_in_both_directions(op, gates, attributes, device, tmp_path):
    path = tmp_path / "model.onnx"
    weights = [floats(2, gates * 5, 6), floats(2, gates * 5, 5), floats(2, gates * 10)]
    constants = [*weights, np.array([4, 2, 3], np.int32), floats(2, 3, 5)]
    attributes = attributes | {"direction": "bidirectional", "hidden_size": 5}
    save_node(path, op, constants, attributes, ["length", 3, 6], ("y", "last"))
    with pytest.raises(tj.Error, match=r"length.*example inputs"):
        tj.load(path)
    x = floats(4, 3, 6)
    model = tj.load(path, {"x": tj.from_numpy(x)}).compile(device=device)
    found = model(tj.from_numpy(x).to(device))
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    for ours, theirs in zip(found, session.run(None, {"x": x}), strict=True):
        np.testing.assert_allclose(ours.cpu().numpy(), theirs, 1e-4, 1e-4, strict=True)


def test_an_imported_model_compiles_ahead_of_time(command, tmp_path):
    path = tmp_path / "model.onnx"
    weight, x, y = floats(4, 3), floats(5, 4), np.empty((5, 3), np.float32)
    save_node(path, "MatMul", [weight], {}, ["rows", 4])
    subprocess.run([command, "aot", path, "-o", tmp_path, "--name", "net"], check=True)
    assert "int64_t rows" in (tmp_path / "net.h").read_text()
    library = ctypes.CDLL(tmp_path / "libnet.so")
    rows = ctypes.c_int64(5)
    room = np.empty(library.net_workspace(rows), np.uint8)
    assert library.net_run(rows, x.ctypes, y.ctypes, room.ctypes, ctypes.c_size_t(room.size)) == 0
    np.testing.assert_allclose(y, x @ weight, 1e-5, 1e-5)
