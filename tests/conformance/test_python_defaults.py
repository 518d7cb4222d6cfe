"""The default dtype and device."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import torch
import tracejit as tj
from compare import our_outcome, type_of
from operands import Trial
from table import ROWS
from test_ops import expected, inputs_for, traced_types


@contextmanager
def default_dtype(name):
    for t in tj, torch:
        t.set_default_dtype(getattr(t, name))
    try:
        yield
    finally:
        for t in tj, torch:
            t.set_default_dtype(t.float32)


def test_every_row_follows_the_default_dtype():
    compared, different = 0, []
    with default_dtype("float64"):
        for row in ROWS:
            theirs = expected(row, Trial("int32"))
            inputs = inputs_for(row, Trial("int32"), "cpu")
            ours = our_outcome(lambda *inputs, row=row: traced_types(row, inputs), inputs)
            if not ours.error and not theirs.error:
                compared += 1
                if ours.results != list(map(type_of, theirs.results)):
                    different.append(str(row))
    assert compared > 500
    assert different == []


def test_kept_programs_follow_the_default_dtype():
    x = tj.tensor([1])
    third = tj.jit(lambda x: x / 3)
    for name in "float32", "float64", "float32":
        with default_dtype(name):
            wanted = (torch.tensor([1]) / 3).tolist()
            assert (x / 3).tolist() == third(x).tolist() == wanted
            assert tj.tensor([1 / 3]).tolist() == wanted
            assert tj.finfo().eps == torch.finfo().eps
    assert third.trace_count == 2
    with pytest.raises(tj.Error, match="float dtype"):
        tj.set_default_dtype(tj.int32)


def test_defaults_belong_to_a_thread_and_a_block():
    def kind():
        x = tj.ones(1)
        return x.dtype, x.device.type

    with default_dtype("bfloat16"), tj.device("meta"):
        assert kind() == (tj.bfloat16, "meta")
        assert tj.tensor([1]).is_meta and tj.randn(2).is_meta and tj.arange(3).is_meta
        with tj.device("cpu"):
            assert kind() == (tj.bfloat16, "cpu")
        assert tj.get_default_device() == tj.device("meta")
        with ThreadPoolExecutor() as pool:
            assert pool.submit(kind).result() == (tj.float32, "cpu")
    assert kind() == (tj.float32, "cpu")
