"""Runs every row of table.py in TraceJIT and in PyTorch."""

import itertools
import zlib
from dataclasses import replace
from functools import partial

import pytest
import torch
import tracejit as tj
from compare import (
    Report,
    difference,
    error_difference,
    our_outcome,
    torch_outcome,
    type_of,
)
from departures import IS_OLDER_PYTORCH
from operands import DTYPES, FLOATS, LAYOUTS, SIZES, Trial
from rows import TORCH
from table import REFUSED, ROWS

each_row = pytest.mark.parametrize("row", ROWS, ids=str)


def expected(row, trial, run=None):
    inputs = [each.for_torch() for each in row.operands(trial)]
    return torch_outcome(partial(run or row.run, TORCH), inputs)


def inputs_for(row, trial, device):
    return [each.for_tracejit(device) for each in row.operands(trial)]


def traced_types(row, inputs):
    """A trace finds the results' types and the errors without compiling anything."""
    types = []

    def model(*tensors):
        for result in row.run(tj, *tensors):
            types.append(f"{result.dtype.name}{[int(size) for size in result.shape]}")

    tj.trace(model, *inputs)
    return types


@each_row
def test_types_and_errors(row, device):
    report, compared = Report(row), 0
    for dtypes in itertools.product(DTYPES, DTYPES if row.can_mix_dtypes else [None]):
        trial = Trial(*dtypes)
        theirs = expected(row, trial)
        if theirs.is_unknown or "ZeroDivisionError" in str(theirs.error):
            continue
        ours = our_outcome(
            lambda *inputs: traced_types(row, inputs), inputs_for(row, trial, device)
        )
        report.add("traced", trial, error_difference(ours, theirs))
        if not ours.error and not theirs.error:
            compared += 1
            if ours.results != (types := list(map(type_of, theirs.results))):
                report.add("traced", trial, ("types", f"{ours.results} for {types}"))
    report.check()
    assert compared


@pytest.mark.parametrize("row", REFUSED, ids=str)
def test_refusals(row, device):
    assert expected(row, Trial()).error
    with pytest.raises(tj.Error):
        row.run(tj, *inputs_for(row, Trial(), device))[0].tolist()
    with pytest.raises(tj.Error):
        inputs = inputs_for(row, Trial(), device)
        tj.trace(partial(row.run, tj), *inputs)(*inputs)[0].tolist()


def value_trials(row, full):
    """Each dtype and layout costs compiles, so a sample takes the commonest and one more. Which one
    depends on the row, so that rows with like code cover them all together."""
    dtypes = [each for each in DTYPES if not expected(row, Trial(each)).error]
    trials = [Trial(dtype, layout=layout) for dtype in dtypes for layout in LAYOUTS]
    if row.can_mix_dtypes:
        mixed = [Trial(*pair) for pair in zip(DTYPES[:10], DTYPES[3:10] + DTYPES[:3], strict=True)]
        trials += [each for each in mixed if not expected(row, each).error]
    if full or not trials:
        return trials
    return [trials[0], trials[1 + zlib.crc32(str(row).encode()) % (len(trials) - 1)]]


def check_replays(report, mode, run, trial, kinds, device):
    row = report.row
    examples = inputs_for(row, trial, device)
    traced = our_outcome(lambda *inputs: tj.trace(partial(run, tj), *inputs), examples)
    for sizes, values in itertools.product(SIZES, kinds):
        each = replace(trial, sizes=sizes, values=values)
        if IS_OLDER_PYTORCH and mode == "gradient" and "pdist" in str(row) and "no " in sizes:
            continue  # it crashes
        theirs = expected(row, each, run)
        ours = (
            traced if traced.error else our_outcome(traced.results, inputs_for(row, each, device))
        )
        is_guarded = row.guards and each != trial and isinstance(ours.error, tj.GuardError)
        if not theirs.is_unknown and not is_guarded:
            report.add(mode, each, difference(row, ours, theirs))


@each_row
def test_values(row, device, full):
    report = Report(row)
    kinds = ("ordinary", "ties", "extreme" if row.is_elementwise else "special")
    for number, trial in enumerate(value_trials(row, full)):
        check_replays(report, "replayed", row.run, trial, kinds, device)
        # Sizes 0 and 1 compile anew in eager mode.
        eager_sizes = SIZES if full or number == 0 else ["wide"]
        for sizes, values in itertools.product(eager_sizes, kinds):
            each = replace(trial, sizes=sizes, values=values)
            theirs = expected(row, each)
            if not theirs.is_unknown:
                ours = our_outcome(partial(row.run, tj), inputs_for(row, each, device))
                report.add("eager", each, difference(row, ours, theirs))
    report.check()


def gradients(row, t, *inputs):
    """Of a sum of the results in which neighbours have different weights."""
    wrt = [x for x in inputs if x.is_floating_point()]
    if t is TORCH:
        wrt = [x.requires_grad_() for x in wrt]
    loss = 0
    for y in row.run(t, *(x.clone() for x in inputs)):
        if y.is_floating_point():
            weights = t.arange(y.numel(), device=y.device).reshape(y.shape) % 7 - 2
            loss = loss + (y * weights).sum()
    if t is TORCH:
        return list(torch.autograd.grad(loss, wrt, materialize_grads=True))
    return list(tj.grad(loss, wrt))


@each_row
def test_gradients(row, device, full):
    run = partial(gradients, row)
    if expected(row, Trial(), run).error:
        pytest.skip("PyTorch has no gradient")
    report = Report(replace(row, is_elementwise=False))
    for dtype in FLOATS if full else FLOATS[:1]:
        check_replays(report, "gradient", run, Trial(dtype), ("ordinary", "ties"), device)
    report.check()
