"""Memory formats, as_strided and set_, beside PyTorch."""

import gc
import pickle

import pytest
import torch
import tracejit as tj


def counted(t, *shape, device="cpu"):
    return t.arange(torch.Size(shape).numel(), device=device).reshape(shape).float()


def layout(x):
    """The stride of a dimension of size 1 means nothing."""
    strides = [stride for size, stride in zip(x.shape, x.stride(), strict=True) if size > 1]
    return tuple(x.shape), strides, x.storage_offset()


LAYOUTS = [
    "t.empty(2, 3, 4, 5, memory_format=t.channels_last, device=x.device)",
    "t.empty(2, 3, 4, 5, 6, memory_format=t.channels_last_3d, device=x.device)",
    "x.contiguous(memory_format=t.channels_last)",
    "x.to(memory_format=t.channels_last)",
    "x.contiguous(memory_format=t.channels_last).contiguous()",
    "t.empty_like(x.contiguous(memory_format=t.channels_last), dtype=t.int32)",
    "t.empty_like(x.permute(3, 0, 2, 1)[::2])",
    "t.empty_like(x[:, :1].expand(-1, 3, -1, -1).mT)",
    "t.empty_like(x.mT, memory_format=t.contiguous_format)",
    "t.ones_like(x, memory_format=t.channels_last)",
    "x.mT.clone(memory_format=t.preserve_format)",
    "x[1, 1:, ::2].mT",
    "x[1].mT.reshape(-1, 5, 2, 2)",
    "x.mT.flatten()",
    "x.flatten()[7:].as_strided((3, 4), (2, 9), 1)",
    "t.view_as_complex(x[1, ..., :4].contiguous().view(3, 4, 2, 2))[1:].imag",
]


@pytest.mark.parametrize("code", LAYOUTS)
def test_layouts_are_pytorchs(code, device):
    def model(t, x):
        return eval(code)

    wanted = model(torch, counted(torch, 2, 3, 4, 5))
    for place in device, "meta":
        assert layout(model(tj, counted(tj, 2, 3, 4, 5, device=place))) == layout(wanted)

    def describe(x):
        y = model(tj, x)
        sizes, strides, offset = layout(y)
        assert (tuple(map(int, sizes)), list(map(int, strides)), int(offset)) == layout(wanted)
        for name in "contiguous_format", "channels_last", "channels_last_3d":
            is_so = wanted.is_contiguous(memory_format=getattr(torch, name))
            assert y.is_contiguous(memory_format=getattr(tj, name)) == is_so

    tj.trace(describe, counted(tj, 2, 3, 4, 5, device="meta"))


def test_a_replay_gives_channels_last_at_any_size(device):
    def model(x):
        y = (x + 1).contiguous(memory_format=tj.channels_last)
        return y, tj.empty_like(y).copy_(x)

    traced = tj.trace(model, counted(tj, 2, 3, 4, 5, device=device))
    nested = tj.trace(traced, counted(tj, 2, 3, 4, 5, device=device))
    x = counted(torch, 3, 9, 2, 4)
    for replay in traced, nested:
        first, second = replay(counted(tj, 3, 9, 2, 4, device=device))
        assert first.tolist() == (x + 1).tolist()
        assert first.stride() == second.stride() == (72, 1, 36, 9)


def test_a_preserved_order_is_guarded_only_where_it_shows():
    x = counted(tj, 3, 4)
    assert tj.trace(lambda x: tj.empty_like(x).fill_(1), x)(x.T).shape == (4, 3)

    def write_through_reshape(x):
        y = tj.empty_like(x).zero_()
        y.reshape(-1).fill_(1)
        return y

    with pytest.raises(tj.GuardError, match="preserve_format"):
        tj.trace(write_through_reshape, x)(x.T)


def windows(x):
    return x.as_strided((x.size(0) - 1, 2, x.size(1)), (x.stride(0), *x.stride()))


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_a_trace_follows_the_strides_of_an_input_without_gaps(order, device):
    traced = tj.trace(windows, counted(tj, 3, 4, device=device).permute(order))
    for shape in (6, 9), (2, 1), (1, 2):
        x = counted(tj, 2, *shape, device=device)[1].permute(order)
        result = traced(x)
        assert result.tolist() == windows(counted(torch, 2, *shape)[1].permute(order)).tolist()
        assert 1 in shape or result.data_ptr() == x.data_ptr()
    square = counted(tj, 5, 5, device=device).permute(order)
    for other in square.T, square[::2, ::2]:
        with pytest.raises(tj.GuardError, match="stride"):
            traced(other)


def test_a_stated_offset_guards_that_of_the_input():
    x = counted(tj, 12)
    traced = tj.trace(lambda x: x.as_strided((2,), (3,), 4), x[2:])
    assert traced(x[2:9]).tolist() == [4, 7]
    with pytest.raises(tj.GuardError, match="storage offset of input"):
        traced(x[1:])
    with pytest.raises(tj.GuardError, match="as_strided"):
        traced(x[2:7])
    with pytest.raises(tj.Error, match="reaches outside"):
        tj.trace(lambda x: x.as_strided((2,), (3,), 0), x[2:])


def test_overlapping_elements_are_read_but_not_written():
    def write(x, step):
        return x.as_strided((2, 3), (step, 1)).add_(1)

    with pytest.raises(tj.Error, match="overlap"):
        write(counted(tj, 8), 2)
    with pytest.raises(tj.Error, match="overlap"):
        tj.trace(lambda x: write(x, 2), counted(tj, 8))
    traced = tj.trace(lambda x, y: write(x, y.size(0)), counted(tj, 8), counted(tj, 4))
    x = counted(tj, 8)
    with pytest.raises(tj.GuardError):
        traced(x, counted(tj, 2))
    traced(x, counted(tj, 5))
    assert x.tolist() == [1, 2, 3, 3, 4, 6, 7, 8]


def test_the_gradient_of_a_view_that_as_strided_leaves_is_refused():
    def model(x, wrt):
        part = x[2:]
        return tj.grad(part.as_strided((3,), (1,), 1).sum(), {"x": x, "part": part}[wrt])

    assert tj.trace(model, counted(tj, 5), "x")(counted(tj, 5), "x")[0].tolist() == [0, 1, 1, 1, 0]
    with pytest.raises(tj.Error, match="as_strided went around"):
        tj.trace(model, counted(tj, 5), "part")


def rebind(t, x):
    y = x.new_zeros(2)
    earlier = y[:]
    y.set_(x.untyped_storage(), 1, (2, 2), (1, 4)).add_(100)
    z = x.new_empty(0).set_(x[1], 1, (2,))
    z.as_strided_((3,), (1,), 0).neg_()
    return [x * 1, y * 1, z * 1, earlier + 1, x.new_ones(3).set_()]


def test_set_shares_storage(device):
    wanted = [each.tolist() for each in rebind(torch, counted(torch, 3, 4))]
    traced = tj.trace(lambda x: rebind(tj, x), counted(tj, 3, 4, device=device))
    for run in traced, lambda x: rebind(tj, x):
        assert [each.tolist() for each in run(counted(tj, 3, 4, device=device))] == wanted


def test_set_leaves_what_others_rely_on():
    weight = counted(tj, 3)
    array = weight.numpy()
    traced = tj.trace(lambda x: x * weight, weight.clone())
    assert traced(counted(tj, 3)).tolist() == [0, 1, 4]
    with pytest.raises(tj.Error, match="captured"):
        weight.set_(counted(tj, 5))
    with pytest.raises(tj.Error, match="copy_"):
        tj.trace(lambda x: x.set_(x * 2), weight)
    with pytest.raises(tj.Error, match="contiguous"):
        tj.trace(lambda x: (x * 2).contiguous().set_(x), weight)
    del traced
    gc.collect()
    weight.set_(counted(tj, 5))
    tj.full((3,), 7.0)  # would take the old memory, if that were free
    assert (weight.shape, array.tolist()) == ((5,), [0, 1, 2])


def test_a_pickle_keeps_values_dtype_and_device(device):
    x = counted(tj, 3, 4, device=device)
    for each in x.T.bfloat16(), x[0, 1] * 1j, x[:0], x > 4, x.to("meta"), x.to_sparse():
        assert repr(pickle.loads(pickle.dumps(each))) == repr(each)


def test_an_empty_view_keeps_its_offset(device):
    def beyond(x):
        return x[1:][:0].as_strided((2,), (3,))

    wanted = beyond(counted(torch, 3, 4))
    x = counted(tj, 3, 4, device=device)
    assert beyond(x).tolist() == wanted.tolist()
    assert layout(beyond(x.to("meta"))) == layout(wanted)
    assert x[1:][:0].untyped_storage().data_ptr() == x.data_ptr()
    with pytest.raises(tj.Error, match="storage has 12"):
        x.as_strided((0,), (1,), 12).as_strided((1,), (1,))
    with pytest.raises(tj.Error, match="empty"):
        tj.trace(beyond, x)


def test_empty_strided_has_its_strides_at_any_size(device):
    def model(x):
        return x.new_empty_strided(x.shape, (1, x.size(0) + 1)).copy_(x)

    x = counted(tj, 5, 2, device=device)
    for run in model, tj.trace(model, counted(tj, 3, 4, device=device)):
        assert (run(x).stride(), run(x).tolist()) == ((1, 6), x.tolist())


def test_an_output_of_as_strided_is_a_view_of_a_computed_tensor(device):
    def model(x):
        return (x * 2).as_strided((x.size(0) - 3, 3), (1, 1), 1)

    result = tj.trace(model, counted(tj, 6, device=device))(counted(tj, 9, device=device))
    wanted = model(counted(torch, 9))
    assert (layout(result), result.tolist()) == (layout(wanted), wanted.tolist())


def test_unfold_over_gaps_is_refused_by_name_unless_contiguous_comes_first(device):
    x = counted(tj, 4, 6, device=device)[:, :4]
    with pytest.raises(tj.Error, match=r"^unfold: .*without gaps"):
        tj.trace(lambda x: x.unfold(1, 2, 1), x)
    windows = tj.trace(lambda x: x.contiguous().unfold(1, 2, 1), x)(x)
    assert windows.tolist() == counted(torch, 4, 6)[:, :4].unfold(1, 2, 1).tolist()
