"""Views."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ._call import (
    Dims,
    Int,
    Shape,
    call,
    listed,
    op,
    refuse_unless,
    room_for,
)
from ._errors import Error
from ._factories import empty
from ._sizes import sym_min

if TYPE_CHECKING:
    from ._tensor import Tensor

__all__ = [
    "broadcast_shapes", "broadcast_tensors",
    "broadcast_to", "chunk", "detach", "flatten", "movedim", "narrow", "permute", "reshape",
    "select", "split", "split_with_sizes", "squeeze", "t", "transpose", "unbind", "unflatten",
    "unsqueeze",
]  # fmt: skip


def detach(input: Tensor) -> Tensor:
    return op("detach", input)


def reshape(input: Tensor, shape: Shape) -> Tensor:
    return op("reshape", input, shape)


def flatten(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    return op("flatten", input, start_dim, end_dim)


def unflatten(input: Tensor, dim: int, sizes: Sequence[Int]) -> Tensor:
    # Reshaping one line checks the sizes, and finds a -1, even where the tensor is empty.
    sizes = input.new_empty(input.size(dim)).reshape(sizes).shape
    shape, dim = input.shape, dim % input.ndim
    return reshape(input, (*shape[:dim], *sizes, *shape[dim + 1 :]))


def permute(input: Tensor, dims: Dims) -> Tensor:
    return op("permute", input, dims)


def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    return op("transpose", input, dim0, dim1)


def t(input: Tensor) -> Tensor:
    refuse_unless(input.ndim <= 2, "t", "a rank above 2")
    return transpose(input, 0, -1)


def movedim(input: Tensor, source: Dims, destination: Dims) -> Tensor:
    sources, places = listed(source), listed(destination)
    if len(sources) == len(places) == 1:
        return op("movedim", input, sources[0], places[0])
    for dim in (*sources, *places):
        input.size(dim)  # refuses a dimension that is not there
    moved = {to % input.ndim: dim % input.ndim for dim, to in zip(sources, places, strict=False)}
    if not len(sources) == len(places) == len(set(moved.values())):
        raise Error(f"movedim: {source} and {destination} must be as long, with no repeats")
    rest = (dim for dim in range(input.ndim) if dim not in moved.values())
    return permute(input, [moved[to] if to in moved else next(rest) for to in range(input.ndim)])


def broadcast_to(input: Tensor, size: Shape) -> Tensor:
    return op("expand", input, size)


def narrow(input: Tensor, dim: int, start: Int | Tensor, length: Int) -> Tensor:
    return op("narrow", input, dim, start, length)


def select(input: Tensor, dim: int, index: Int) -> Tensor:
    return op("select", input, dim, index)


def squeeze(input: Tensor, dim: Dims | None = None) -> Tensor:
    dims = range(input.ndim) if dim is None else listed(dim)
    for each in sorted((d + input.ndim if -input.ndim <= d < 0 else d for d in dims), reverse=True):
        input = op("squeeze", input, each)
    return input


def unsqueeze(input: Tensor, dim: int) -> Tensor:
    return op("unsqueeze", input, dim)


def _parts(name: str, count: int, *arguments: Any) -> tuple[Tensor, ...]:
    room = room_for(count)
    return tuple(call(name, *arguments, room, count, filling=room))


def _count_parts(size: Any, length: Any) -> int:
    if length == 0 and size == 0:
        return 1
    if length <= 0:
        raise Error(f"split: needs a positive size for each part, but got {length}")
    return max(int(-(-size // length)), 1)


def split(tensor: Tensor, split_size_or_sections: Shape, dim: int = 0) -> tuple[Tensor, ...]:
    """A trace guards the number of parts."""
    sizes = split_size_or_sections
    if isinstance(sizes, Sequence):
        return split_with_sizes(tensor, sizes, dim)
    return _parts("split", _count_parts(tensor.size(dim), sizes), tensor, sizes, dim)


def split_with_sizes(input: Tensor, split_sizes: Sequence[Int], dim: int = 0) -> tuple[Tensor, ...]:
    return _parts("split_with_sizes", len(split_sizes), input, split_sizes, dim)


def chunk(input: Tensor, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    """A trace guards the number of parts, which is less than `chunks` for some sizes."""
    refuse_unless(chunks > 0, "chunk", f"chunks={chunks}")
    size = input.size(dim)
    length = -(-size // chunks)
    # The last part is not empty unless all are.
    if length * (chunks - 1) + sym_min(length, 1) > size:
        return split(input, length, dim)
    parts = room_for(chunks)
    return tuple(call("chunk", input, chunks, dim, parts, filling=parts))


def broadcast_shapes(*shapes: Shape) -> tuple[Int, ...]:
    one = empty((), device="cpu")
    return broadcast_tensors(one, *(broadcast_to(one, shape) for shape in shapes))[0].shape


def broadcast_tensors(*tensors: Tensor) -> tuple[Tensor, ...]:
    room = room_for(len(tensors))
    return tuple(call("broadcast_tensors", tensors, len(tensors), room, filling=room))


def unbind(input: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    count = int(input.size(dim))
    return _parts("unbind", count, input, dim) if count else ()
