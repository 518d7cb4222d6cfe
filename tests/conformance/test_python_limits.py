"""Calls whose results are no tensors, such as finfo and allclose."""

import pytest
import torch
import tracejit as tj


@pytest.mark.parametrize("name", ["float16", "bfloat16", "float32", "float64", "complex64"])
def test_finfo(name):
    ours, theirs = tj.finfo(getattr(tj, name)), torch.finfo(getattr(torch, name))
    for field in "eps", "min", "max", "smallest_normal", "tiny", "resolution", "dtype":
        assert getattr(ours, field) == getattr(theirs, field)


@pytest.mark.parametrize("name", ["int8", "int64", "uint8", "uint32", "uint64"])
def test_iinfo(name):
    ours, theirs = tj.iinfo(getattr(tj, name)), torch.iinfo(getattr(torch, name))
    assert (ours.bits, ours.min, ours.max) == (theirs.bits, theirs.min, theirs.max)


def test_a_dtype_of_the_other_kind_is_refused():
    with pytest.raises(tj.Error, match="int32"):
        tj.finfo(tj.int32)
    with pytest.raises(tj.Error, match="bool"):
        tj.iinfo(tj.bool)


@pytest.mark.parametrize(
    "other", [[1 + 1j, 2], [1 + 1.000001j, 2], [1 + 1.1j, 2], [1 + 1j, complex("nan")]], ids=str
)
def test_allclose(other, device):
    ours, theirs = (
        t.allclose(t.tensor([1 + 1j, 2], device=place), t.tensor(other, device=place))
        for t, place in ((tj, device), (torch, "cpu"))
    )
    assert ours is theirs


@pytest.mark.filterwarnings("ignore:read")
def test_allclose_is_guarded_in_a_trace(device):
    ones = tj.ones(3, device=device)
    traced = tj.trace(lambda x, y: x + 1 if x.allclose(y) else x, ones, ones)
    assert traced(ones * 2, ones * 2).tolist() == [3, 3, 3]
    with pytest.raises(tj.GuardError):
        traced(ones, ones * 2)


@pytest.mark.parametrize("other", [[1, 2], [1.0, 2.5], [[1, 2]], [1], [1, float("nan")], []])
def test_equal(other, device):
    wanted = torch.equal(torch.tensor([1.0, 2.0]), torch.tensor(other))
    assert tj.tensor([1.0, 2.0], device=device).equal(tj.tensor(other, device=device)) == wanted


def test_equal_is_guarded_in_a_trace(device):
    ones = tj.ones(3, device=device)
    traced = tj.trace(lambda x, y: x + 1 if x.equal(y) else x, ones, ones)
    assert traced(ones[:2], ones[:2]).tolist() == [2, 2]
    for other in ones * 2, ones[:1]:
        with pytest.raises(tj.GuardError):
            traced(ones, other)


def test_broadcast_shapes():
    assert tj.broadcast_shapes() == ()
    assert tj.broadcast_shapes((3, 1, 0), (2, 1), 1) == (3, 2, 0)
    with pytest.raises(tj.Error, match="broadcast"):
        tj.broadcast_shapes(2, 3)
    traced = tj.trace(lambda x: x.new_ones(tj.broadcast_shapes(x.shape, (4, 1))), tj.ones(3))
    assert traced(tj.ones(7)).shape == (4, 7)
