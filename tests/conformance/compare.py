"""Holds what TraceJIT did against what PyTorch did."""

import re
from dataclasses import dataclass, field

import torch
import tracejit as tj
from departures import is_deliberate

TOLERANCES = {torch.float64: 1e-12, torch.float32: 1e-5, torch.float16: 2e-3, torch.bfloat16: 2e-2}

# PyTorch lacks a kernel, which says nothing about the right result.
_NO_KERNEL = re.compile(
    r"not implemented for '|Promotion for uint16, uint32, uint64|Unsupported dt"
)


@dataclass
class Outcome:
    inputs: list  # as they are afterwards
    results: list = field(default_factory=list)
    error: Exception | None = None

    @property
    def is_unknown(self):
        return bool(self.error and _NO_KERNEL.search(str(self.error)))


def torch_outcome(function, inputs):
    try:
        return Outcome(inputs, function(*inputs))
    except Exception as error:
        return Outcome(inputs, error=error)


def our_outcome(function, inputs):
    try:
        results = function(*inputs)
        if inputs and inputs[0].is_cuda:
            tj.cuda.synchronize()
        return Outcome(inputs, results)
    except tj.Error as error:
        return Outcome(inputs, error=error)


def type_of(x):
    return f"{str(x.dtype).partition('.')[2]}{list(x.shape)}"


def error_difference(ours, theirs):
    if ours.error and not theirs.error:
        return "refuses", str(ours.error)
    if theirs.error and not ours.error:
        return "accepts", f"PyTorch: {str(theirs.error)[:200]}"
    return None


def _first_of(is_wrong, ours, theirs):
    place = tuple(is_wrong.nonzero()[0].tolist())
    found = f"{ours[place].item()} for {theirs[place].item()}"
    return f"{found} at {place}; {int(is_wrong.sum())} of {is_wrong.numel()} differ"


def _value_difference(row, ours, theirs, precision):
    if not theirs.is_floating_point():
        is_wrong = ours.long() != theirs.long()
        return ("values", _first_of(is_wrong, ours, theirs)) if is_wrong.any() else None
    tolerance = max(TOLERANCES[theirs.dtype], precision) * row.slack
    ours, theirs = ours.double(), theirs.double()
    # Terms may cancel, so a small result is as inexact as the large ones beside it.
    largest = theirs.nan_to_num(0, 0, 0).abs().max().item() if theirs.numel() else 0
    scale = 0.1 if row.is_elementwise else max(largest, 1)
    is_wrong = ~torch.isclose(ours, theirs, tolerance, tolerance * scale, equal_nan=True)
    if is_wrong.any():
        return "values", _first_of(is_wrong, ours, theirs)
    is_wrong = (ours == 0) & (theirs == 0) & (ours.signbit() != theirs.signbit())
    if row.is_elementwise and is_wrong.any():
        return "zeros", _first_of(is_wrong, ours, theirs)
    return None


def _lies_in(x, base):
    if 0 in x.shape or 0 in base.shape:
        return False
    last = sum((size - 1) * stride for size, stride in zip(base.shape, base.stride(), strict=True))
    return 0 <= x.data_ptr() - base.data_ptr() <= last * base.element_size()


def _aliases(outcome):
    return [[_lies_in(result, x) for x in outcome.inputs] for result in outcome.results]


def difference(row, ours, theirs):
    """None, or the kind of the first difference and a description."""
    if ours.error or theirs.error:
        return error_difference(ours, theirs)
    types = [list(map(type_of, each.results)) for each in (ours, theirs)]
    if types[0] != types[1]:
        return "types", f"{types[0]} for {types[1]}"
    precision = max(TOLERANCES.get(x.dtype, 0) for x in theirs.inputs)
    for own, other in zip(ours.results + ours.inputs, theirs.results + theirs.inputs, strict=True):
        if found := _value_difference(row, torch.from_dlpack(own.cpu()), other.detach(), precision):
            return found
    if _aliases(ours) != _aliases(theirs):
        return "aliases", f"{_aliases(ours)} for {_aliases(theirs)}"
    return None


class Report:
    """Collects the differences of one row, so that a failure shows them all."""

    def __init__(self, row):
        self.row = row
        self.lines = []

    def add(self, mode, trial, found):
        if not found:
            return
        setting = " ".join(filter(None, vars(trial).values()))
        line = f"{found[0]} [{mode} {setting}] {found[1]}"
        if not is_deliberate(f"{self.row} | {line}"):
            self.lines.append(line)

    def check(self):
        if self.lines:
            heading = f"{self.row}: {len(self.lines)} differences"
            raise AssertionError("\n".join([heading, *self.lines[:20]]))
