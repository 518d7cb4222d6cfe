"""No op of the C library is missing from the Python module or from table.py."""

import contextlib
import inspect
import re
from functools import partial
from pathlib import Path

import torch
import tracejit as tj
from operands import Trial
from rows import TORCH
from table import ROWS
from tracejit import _call

HEADERS = Path(__file__).parents[2] / "include" / "tracejit"
HEADERS_WITHOUT_OPS = (
    "conversions",
    "dlpack",
    "graph",
    "inspect",
    "jit",
    "safetensors",
    "tensor",
    "trace",
)
# Their results are not PyTorch's to compare, and test_python_*.py call them.
UNLIKE_PYTORCH = {"random_state", "default_random_state", "pin_memory"}


def c_ops():
    """The functions that give tensors."""
    for header in HEADERS.glob("*.h"):
        if header.stem not in HEADERS_WITHOUT_OPS:
            text = header.read_text()
            yield from re.findall(r"^tj_tensor \*tj_(?!number_)(\w+)\(", text, re.MULTILINE)
            yield from re.findall(r"^tj_status tj_(\w+)\([^)]*tj_tensor \*\*", text, re.MULTILINE)


def family(name):
    """C spells with a suffix what Python spells with an argument. An in-place form stands alone,
    unless PyTorch has none."""
    name = name.replace("_with_", "_")
    if name.endswith("_") and not hasattr(torch.Tensor, name) and not hasattr(TORCH, name):
        name = name[:-1]
    return re.sub(r"_(all|dims|like|out|with)$", "", name)


def test_every_c_op_is_reached_by_a_row(monkeypatch):
    reached, bind = set(), _call.bind
    monkeypatch.setattr(_call, "bind", lambda name: reached.add(name) or bind(name))
    for row in ROWS:
        for dtype in "float32", "int64":
            with contextlib.suppress(tj.Error):
                examples = [each.for_tracejit("cpu") for each in row.operands(Trial(dtype))]
                tj.trace(partial(row.run, tj), *examples)
    ops = set(map(family, c_ops())) - UNLIKE_PYTORCH
    assert len(ops) > 200
    assert ops - set(map(family, reached)) == set()


def test_every_out_form_that_pytorch_has_is_a_keyword():
    names = [name.removesuffix("_out") for name in c_ops() if name.endswith("_out")]
    wanted = [name for name in names if "out=None" in (getattr(torch, name, int).__doc__ or "")]
    assert len(wanted) > 40
    assert [
        name for name in wanted if "out" not in inspect.signature(getattr(tj, name)).parameters
    ] == []
