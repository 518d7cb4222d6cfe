"""Every row of table.py on the meta device, against PyTorch's results on real data."""

import re
import zlib
from functools import partial

import pytest
import tracejit as tj
from compare import type_of
from operands import Trial
from table import ROWS
from test_ops import expected

# The sizes of their results depend on the values, so they only trace.
COUNTS = re.compile(r"unique|\bnonzero|masked_select|coalesce\(|to_sparse|^x\[.*\?$")
# They read a value as a size or to branch.
READS = re.compile(r"coo_tensor\(y, x\)|one_hot\(x\)|y\.amax\(\)\]|y\.argmax\(\)\]")


def on_meta(row, trial):
    return [each.for_tracejit("meta") for each in row.operands(trial)]


def a_trial_of(row):
    trials = (Trial(dtype) for dtype in ("float32", "int64"))
    return next(trial for trial in trials if not expected(row, trial).error)


def types(results):
    return list(map(type_of, results))


def devices_to_compile_for(row, full):
    """Compiling takes most of the time, so only one row in eight does it by default."""
    if full:
        return "cpu", "cuda"
    return ("cpu",) if zlib.crc32(str(row).encode()) % 8 == 0 else ()


@pytest.mark.parametrize("row", ROWS, ids=str)
def test_meta_gives_the_types_of_real_results(row, full):
    trial = a_trial_of(row)
    wanted = types(expected(row, trial).results)
    run = partial(row.run, tj)
    if READS.search(str(row)):
        with pytest.raises(tj.Error, match="meta"):
            run(*on_meta(row, trial))
        return
    traced = tj.trace(run, *on_meta(row, trial))
    if COUNTS.search(str(row)):
        with pytest.raises(tj.Error, match="meta has none"):
            run(*on_meta(row, trial))
        need = traced.compile(dry_run=True).memory(*on_meta(row, trial))
        assert need.workspace >= need.peak_live > 0
        return
    results = run(*on_meta(row, trial))
    assert types(results) == wanted
    assert all(each.is_meta for each in results)
    for device in devices_to_compile_for(row, full):
        program = traced.compile(device=device, dry_run=True)
        assert types(program(*on_meta(row, trial))) == wanted
