"""Less common spellings of arguments, which must mean what they do in PyTorch."""

import numpy as np
import pytest
import torch
import tracejit as tj

CUBE = np.arange(60, dtype=np.float32).reshape(3, 4, 5) % 7 - 2.5


def evaluate(code, t, x):
    return eval(code, {"t": t, "np": np, "x": x, "i": t.arange(2)})


def assert_same(ours, theirs):
    torch.testing.assert_close(torch.from_dlpack(ours), theirs)


@pytest.mark.parametrize(
    "code",
    [
        "x.max(np.int64(1)).indices",
        "t.min(x, np.int32(0)).values",
        "t.max(x, other=-x)",
        "t.full((2,), x[0, 0, 0])",
        "t.full((2,), x[0, 0, 0] < 0)",
        "t.tensor([np.ones(2) / 3, np.ones(2)])",
        "t.tensor([np.float64(0.1), 2])",
        "t.tensor([x[0, 0, 0], 0.1])",
        "t.tensor([2.5 in x, 2.25 in x])",
        "t.where(x > 0)[1]",
        "x[True, True]",
        "x[True, :, i]",
        "x[:, i, True]",
        "x[:, i, True, i]",
        "x[False, :, True]",
        "x.movedim((0, -1), (1, 0))",
        "x[:0].unflatten(1, (2, -1))",
        "x.to(t.float32, False, True).add_(1) - x",
        "x.to(t.float32, False, False).add_(1) - x",
        "(x > 0).any(dim=())",
        "(x > 0).all(dim=[], keepdim=True)",
    ],
)
@pytest.mark.filterwarnings("ignore:Creating a tensor from a list")
def test_eager_calls_agree_with_pytorch(code):
    assert_same(evaluate(code, tj, tj.tensor(CUBE)), evaluate(code, torch, torch.tensor(CUBE)))


@pytest.mark.parametrize(
    ("code", "trace_count"),
    [
        ("t.tensor(x.shape)", 1),
        ("t.tensor([[x.shape[0], 0.5]])", 1),
        ("x[[0, x.shape[0] - 1]]", 1),
        ("x + (np.int64(7) - x.shape[0])", 1),
        ("x / np.sqrt(x.shape[0])", 2),
    ],
)
def test_traced_sizes_serve_as_numbers(code, trace_count):
    jitted = tj.jit(lambda x: evaluate(code, tj, x))
    for array in CUBE, CUBE[:2]:
        assert_same(jitted(array), evaluate(code, torch, torch.tensor(array)))
    assert jitted.trace_count == trace_count


@pytest.mark.parametrize("code", ["t.max(x, 2.0)", "x[[[0, 1], [1, 0]]]", "x[[i, i]]"])
def test_arguments_with_no_single_meaning_are_refused(code):
    with pytest.raises(tj.ArgumentError):
        evaluate(code, tj, tj.tensor(CUBE))


@pytest.mark.parametrize(
    "code",
    [
        "x[:0].unflatten(1, (2, 5))",
        "x.movedim((0, 0), (1, 2))",
        "x.movedim((0, 1), (2, -1))",
        "x.movedim((0, 1), 2)",
        "x.stride(3)",
    ],
)
def test_dimensions_that_do_not_fit_are_refused(code):
    with pytest.raises(tj.Error):
        evaluate(code, tj, tj.tensor(CUBE))


def test_a_write_to_an_argument_that_had_to_be_copied_is_refused():
    reversed_array = np.arange(3.0)[::-1]
    assert tj.jit(lambda x: x + 1)(reversed_array).tolist() == [3, 2, 1]
    with pytest.raises(tj.Error, match="read-only"):
        tj.jit(lambda x: x.add_(1))(reversed_array)


@pytest.mark.parametrize(
    "code",
    [
        "t.cat(3)",
        "t.squeeze([1, 2])",
        "t.unbind(np.ones(3))",
        "x.chunk('a')",
        "t.Tensor([1])",
        "t.trace(3)",
        "t.jit(3)",
        "t.trace(lambda a, b: a, x)",
        "t.load('a.onnx', [x])",
        "t.trace(t.relu, x).compile(pin=3)",
        "t.trace(t.relu, x).compile(fast=True)",
        "t.trace(t.relu, x).program.text()",
    ],
)
def test_an_argument_of_the_wrong_type_is_an_argument_error(code):
    with pytest.raises(tj.ArgumentError):
        evaluate(code, tj, tj.tensor(CUBE))


@pytest.mark.parametrize(
    ("function", "kind"), [(lambda x: x.absent, AttributeError), (lambda x: len(3), TypeError)]
)
def test_the_same_mistake_in_a_traced_function_is_its_own(function, kind):
    with pytest.raises(kind) as caught:
        tj.trace(function, tj.ones(2))
    assert caught.type is kind


def test_a_program_has_no_device_for_an_input_that_it_lacks():
    with pytest.raises(tj.OutOfRangeError):
        tj.trace(tj.relu, tj.ones(2)).program.input_device(1)
