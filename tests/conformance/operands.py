"""The same operands for PyTorch and for TraceJIT."""

import re
import zlib
from dataclasses import dataclass

import numpy as np
import torch
import tracejit as tj

FLOATS = ("float32", "float64", "float16", "bfloat16")
DTYPES = (*FLOATS, "int64", "int32", "int16", "int8", "uint8", "bool", "uint16", "uint32", "uint64")
LAYOUTS = ("contiguous", "transposed", "stepped", "repeated")

# The values of the letters in a shape. A trace sees the first set alone.
SIZES = {
    "traced": {"a": 3, "b": 5, "c": 6, "d": 7},
    "wide": {"a": 2, "b": 33, "c": 17, "d": 15},
    "ones": {"a": 1, "b": 1, "c": 1, "d": 1},
    "no rows": {"a": 0, "b": 16, "c": 2, "d": 8},
    "no columns": {"a": 4, "b": 0, "c": 9, "d": 3},
}


@dataclass(frozen=True)
class Trial:
    """One way to run a row of the table."""

    dtype: str = "float32"
    second_dtype: str | None = None  # of the operands after the first
    layout: str = "contiguous"
    values: str = "ordinary"  # or "ties", "special", "extreme"
    sizes: str = "traced"


def _special_values(dtype, is_extreme):
    if dtype not in FLOATS:
        limits = np.iinfo(dtype)
        return np.array([1, 2, limits.max, limits.min, limits.max - 1, limits.min + 1], dtype)
    limits = torch.finfo(getattr(torch, dtype))
    sizes = [0, np.inf, 1, 0.5] + [limits.max, limits.tiny, 1e-5, 2.5, 30, 100] * is_extreme
    return np.array([np.nan, *sizes, *np.negative(sizes, dtype=float)])


def _numbers(random, shape, dtype, values):
    if dtype == "bool":
        return random.random(shape) < 0.5
    if values == "ties":
        return random.integers(-2, 3, shape) if dtype[0] != "u" else random.integers(0, 3, shape)
    if dtype in FLOATS:
        plain = random.normal(0, 1.5, shape)
    else:
        plain = random.integers(1, 9, shape) * random.choice(
            [1, -1 if dtype[0] != "u" else 1], shape
        )
        plain = np.asarray(plain, dtype)
    if values == "ordinary":
        return plain
    special = random.choice(_special_values(dtype, values == "extreme"), shape)
    return np.where(random.random(shape) < (0.7 if values == "extreme" else 0.1), special, plain)


def _stored_shape(shape, layout):
    if not shape:
        return shape
    return {
        "contiguous": shape,
        "transposed": shape[::-1],
        "stepped": (*shape[:-1], 2 * shape[-1] + 1),
        "repeated": (1, *shape[1:]),
    }[layout]


def _lay_out(stored, shape, layout):
    if not shape or layout == "contiguous":
        return stored
    if layout == "transposed":
        return stored.permute(list(range(len(shape)))[::-1])
    return stored[..., 1::2] if layout == "stepped" else stored.expand(shape)


class Operand:
    """Made from a word such as `ab`, `a1`, `.`, `ab?`, `ab+` or `a<b`: see table.py."""

    def __init__(self, word, position, trial):
        dims, kind, limit = re.fullmatch(r"([\w.]+)([?+<!]?)(\w?)", word).groups()
        sizes = SIZES[trial.sizes] | {str(n): n for n in range(10)}
        self.shape = tuple(sizes[letter] for letter in dims.strip("."))
        self.layout = "contiguous" if kind == "!" else trial.layout
        stored_shape = _stored_shape(self.shape, self.layout)
        random = np.random.default_rng(zlib.crc32(f"{word}{position}{trial.sizes}".encode()))
        dtype = trial.second_dtype if position and trial.second_dtype else trial.dtype
        if kind == "<":
            dtype, numbers = "int64", random.integers(0, max(sizes[limit], 1), stored_shape)
        elif kind == "!":
            count = self.shape[0]
            dtype, numbers = "int64", random.permutation(max(sizes[limit], count))[:count]
        else:
            dtype = "bool" if kind == "?" else dtype
            numbers = _numbers(random, stored_shape, dtype, "ordinary" if kind else trial.values)
            numbers = np.abs(numbers) if kind == "+" else numbers
        self.stored = torch.from_numpy(np.array(numbers)).to(getattr(torch, dtype))

    def for_torch(self):
        return _lay_out(self.stored.clone(), self.shape, self.layout)

    def for_tracejit(self, device):
        return _lay_out(tj.from_dlpack(self.stored.clone()).to(device), self.shape, self.layout)
