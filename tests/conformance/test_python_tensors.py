"""Tensors beside NumPy, PyTorch and Python's own values."""

import copy
import ctypes
import operator
import subprocess
import sys
import threading
import weakref
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch
import tracejit as tj

GRID = np.arange(24, dtype=np.float32).reshape(4, 6)


@pytest.mark.parametrize(
    "view",
    ["a", "a.T", "a[::2, 1::3]", "a[:0]", "a[:, :0]", "a[1, 2, ...]", "a[:1][::-1]", "a[:0, ::-1]"],
)
def test_numpy_arrays_are_shared_both_ways(view):
    array = eval(view, {"a": GRID.copy()})
    x = tj.from_numpy(array)
    back = x.numpy()
    array += 1
    np.testing.assert_array_equal((x * 1).numpy(), array, strict=True)
    back += 1
    np.testing.assert_array_equal(back, array, strict=True)


@pytest.mark.parametrize(
    "array", [GRID[::-1], GRID.astype(">f4"), GRID.astype(object), np.array(["a"]), [1.0]]
)
def test_arrays_that_no_tensor_can_share_are_refused(array):
    with pytest.raises(tj.Error):
        tj.from_numpy(array)


def test_a_read_only_array_stays_read_only():
    x = tj.from_numpy(np.broadcast_to(np.float32(2), (3,)))
    assert (x + 1).tolist() == [3, 3, 3]
    assert not x.numpy().flags.writeable


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int64", "uint16", "bool"])
def test_pytorch_tensors_are_shared_both_ways(dtype, device):
    theirs = torch.arange(6, device=device).to(getattr(torch, dtype)).reshape(2, 3).T
    ours = tj.from_dlpack(theirs)
    assert (ours.dtype, ours.device) == (getattr(tj, dtype), tj.device(device))
    assert ours.tolist() == theirs.tolist()
    for back in torch.from_dlpack(ours), torch.from_dlpack(ours.__dlpack__()):
        assert (back.data_ptr(), back.stride()) == (theirs.data_ptr(), theirs.stride())


@pytest.mark.parametrize(("copy", "flags"), [(None, 0), (False, 0), (True, 2)])
def test_a_capsule_tells_that_it_holds_a_copy(copy, flags):
    capsule = tj.ones(2).__dlpack__(max_version=(1, 0), copy=copy)
    pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    _version, _context, _deleter, found = (ctypes.c_uint64 * 4).from_address(
        pointer_of(capsule, b"dltensor_versioned")
    )
    assert found == flags


def test_what_cannot_be_exported_raises_a_buffer_error():
    read_only = tj.from_numpy(np.broadcast_to(np.float32(2), (3,)))
    for x in read_only, tj.ones(2, device="meta"), tj.ones(2).to_sparse():
        with pytest.raises(BufferError, match="to_dlpack"):
            x.__dlpack__()


@pytest.mark.parametrize(("kind", "stream"), [(1, None), (2, 1), (3, None), (13, 1)])
def test_a_producer_is_given_a_stream_if_its_memory_is_on_a_gpu(kind, stream):
    class Producer:
        def __dlpack_device__(self):
            return kind, 0

        def __dlpack__(self, *, stream, max_version):
            self.stream = stream
            return np.ones(1).__dlpack__()

    producer = Producer()
    tj.from_dlpack(producer)
    assert producer.stream == stream


def test_empty_tensors_are_shared(device):
    empty = tj.ones(2, 3, device=device)[:, 1:1]
    assert torch.from_dlpack(empty).shape == empty.cpu().numpy().shape == (2, 0)


def test_a_capsule_serves_once():
    capsule = torch.utils.dlpack.to_dlpack(torch.ones(2))
    assert tj.from_dlpack(capsule).tolist() == [1, 1]
    with pytest.raises(tj.Error, match="unused capsule"):
        tj.from_dlpack(capsule)


def in_a_thread(x):
    results = []
    thread = threading.Thread(target=lambda: results.append(x[1:]))
    thread.start()
    thread.join()
    return results.pop()


@pytest.mark.parametrize(
    "hold",
    [
        lambda x: x[1:],
        lambda x: x.split(1),
        tj.Tensor.numpy,
        tj.Tensor.__dlpack__,
        torch.from_dlpack,
        in_a_thread,
    ],
)
def test_memory_lives_exactly_as_long_as_something_holds_it(hold):
    array = np.ones(3)
    watch = weakref.ref(array)
    holder = hold(tj.from_numpy(array))
    del array
    assert watch() is not None
    del holder
    assert watch() is None


def test_a_consumer_that_refuses_a_capsule_keeps_its_own_error():
    with pytest.raises((RuntimeError, BufferError), match="dtype"):
        np.from_dlpack(tj.ones(2, dtype=tj.bfloat16))


def test_python_exits_cleanly_with_live_tensors():
    script = """
import numpy, tracejit as tj
x = tj.from_numpy(numpy.ones(2))
f = tj.jit(lambda y: x + y)
kept = x.numpy(), f(x), x.__dlpack__()
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=Path(tj.__file__).parents[1], capture_output=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


@pytest.mark.parametrize(
    "left", [np.float32(3), np.float64(3), np.int64(3), np.array(3.0), np.full(2, 3.0)[::-1]]
)
@pytest.mark.parametrize(
    "apply", [operator.add, operator.sub, operator.pow, operator.lt, operator.eq]
)
def test_numpy_on_the_left_yields_a_tensor(left, apply):
    result = apply(left, tj.tensor([2.0, 4.0]))
    assert isinstance(result, tj.Tensor)
    assert result.tolist() == apply(left, np.array([2.0, 4.0])).tolist()


@pytest.mark.parametrize(
    "data",
    [
        1.5,
        True,
        [],
        [[1, 2], [3, 4]],
        [1, 2.5],
        2**62 + 1,
        np.float64(0.1),
        GRID[::-1].copy(),
        range(3),
    ],
)
@pytest.mark.parametrize("dtype", [None, "bfloat16", "int64"])
def test_tensor_copies_data_as_pytorch_does(data, dtype, device):
    ours = tj.tensor(data, dtype=dtype and getattr(tj, dtype), device=device)
    theirs = torch.tensor(data, dtype=dtype and getattr(torch, dtype))
    assert (f"torch.{ours.dtype.name}", ours.shape) == (str(theirs.dtype), theirs.shape)
    assert ours.tolist() == theirs.tolist()


def test_python_protocols():
    x = tj.tensor([[1, 2], [3, 4]])
    assert (len(x), [row.tolist() for row in x]) == (2, [[1, 2], [3, 4]])
    assert (int(x[0, 1]), float(x[1, 0]), bool(x[0, 0] - 1), "abc"[x[0, 0]]) == (2, 3.0, False, "b")
    assert (f"{x[1, 1]:.1f}", x == None, x.to(tj.int64) is x) == ("4.0", False, True)  # noqa: E711
    assert (tj.iinfo(x.dtype).max, tj.iinfo(tj.int8).min) == (2**63 - 1, -128)
    assert repr(x[0]) == "tensor([1, 2])"
    assert (x.is_contiguous(), x.T.is_contiguous(), x.T.stride()) == (True, False, (1, 2))
    assert copy.deepcopy(x).data_ptr() != x.data_ptr() == np.asarray(x).ctypes.data


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("tj.exp('a')", "exp: needs a tensor or a number, but got str"),
        ("tj.exp(None)", "exp: "),
        ("x.sum(0.5)", "sum"),
        ("x.sum(2**40)", "sum"),
        ("x + 2**64", "add: "),
        ("x.reshape([1] * 9)", "reshape: .*the most is 8"),
        ("x.reshape(2.0)", "reshape: "),
        ("tj.zeros(1, dtype=float)", "needs a dtype"),
        ("x.to('tpu')", "tpu"),
        ("x.to(tj.int8, True, True, True)", "flags"),
        ("tj.interpolate(tj.ones(1, 3, 4, 5), 2, mode='cubic')", "bicubic"),
        ("tj.interpolate(tj.ones(1, 3, 4, 5), 2, mode='trilinear')", "4 dimensions"),
        (
            "tj.scaled_dot_product_attention("
            "tj.ones(3, 4, 5), tj.ones(0, 4, 5), tj.ones(0, 4, 5), enable_gqa=True)",
            "one head",
        ),
        ("int(tj.tensor(tj.nan))", "nan"),
        ("int(tj.tensor(-tj.inf))", "-inf"),
        ("x.item()", "one element"),
        ("x[..., ...]", "one ellipsis"),
        ("x.bfloat16().numpy()", "no bfloat16"),
        ("x.to('meta').tolist()", "meta"),
        ("tj.tensor([[1], [1, 2]])", "tensor: "),
        ("tj.tensor([300], dtype=tj.uint8)", "300"),
        ("tj.load('a\\0b')", "null character"),
    ],
)
def test_bad_arguments_raise_our_error(code, message):
    with pytest.raises(tj.Error, match=message):
        eval(code, {"tj": tj, "x": tj.ones(2)})


def test_safetensors(tmp_path):
    tj.safetensors.save_file({"größe": tj.from_numpy(GRID).T}, tmp_path / "a")
    np.testing.assert_array_equal(safetensors.numpy.load_file(tmp_path / "a")["größe"], GRID.T)
    safetensors.numpy.save_file({"w": GRID}, tmp_path / "b")
    np.testing.assert_array_equal(tj.safetensors.load_file(tmp_path / "b")["w"], GRID)


def test_a_stream_of_pytorch(device):
    if device == "cpu":
        pytest.skip("needs a GPU")
    stream = torch.cuda.Stream()
    with tj.cuda.stream(stream):
        assert tj.cuda.current_stream() == stream.cuda_stream
        x = tj.from_dlpack(torch.ones(1 << 22, device=device)) * 2
        assert torch.from_dlpack(x).sum().item() == 1 << 23
    x.record_stream(0)
    tj.cuda.wait_stream(stream)
    assert (tj.cuda.current_stream(), x.amin().item()) == (0, 2)
    del x
    tj.cuda.synchronize()
