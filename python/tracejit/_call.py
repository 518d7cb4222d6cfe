"""Calls C functions with Python values, which are converted as the C signatures say."""

from __future__ import annotations

import operator
import os
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

import tracejit

from ._dtypes import device_to_c, dtype_to_c
from ._errors import ArgumentError, Error, OutOfRangeError
from ._formats import format_to_c
from ._library import NONE, ffi, held_warnings, issue_held_warnings, last_error, lib, text_of

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ._sizes import SymInt
    from ._tensor import Tensor

Int: TypeAlias = "int | SymInt"
Number: TypeAlias = "complex | SymInt | np.number[Any] | np.bool_"
Operand: TypeAlias = "Tensor | Number | NDArray[Any]"
Shape: TypeAlias = "Int | Sequence[Int]"
Dims: TypeAlias = int | Sequence[int]
FilePath: TypeAlias = str | os.PathLike[str]

_MAX_RANK = dict(ffi.typeof("tj_dims").fields)["dims"].type.length

# Every op calls these, and looking them up would be a tenth of its time.
_open_scope, _close_scope = lib.tj_scope_open, lib.tj_scope_close
_retain, _release, _collected = lib.tj_retain, lib.tj_release, ffi.gc


class ValuesAndIndices(NamedTuple):
    values: Tensor
    indices: Tensor


def operand_to_c(value: Any) -> Any:
    if isinstance(value, tracejit.Tensor):
        return value._handle
    if value is None:
        return NONE
    if isinstance(value, (float, np.floating)):
        return lib.tj_number_float(float(value))
    if isinstance(value, (bool, np.bool_)):
        return lib.tj_number_bool(bool(value))
    if isinstance(value, (int, np.integer)):
        return (lib.tj_number_int if value < 0 else lib.tj_number_uint)(int(value))
    if isinstance(value, (complex, np.complexfloating)):
        return lib.tj_number_complex(float(value.real), float(value.imag))
    if isinstance(value, tracejit.SymInt):
        return lib.tj_number_size(value._size)
    if isinstance(value, np.ndarray):
        return tracejit.as_tensor(value)._handle
    raise TypeError(f"needs a tensor or a number, but got {type(value).__name__}")


def _operands_to_c(values: Any) -> Any:
    return values if isinstance(values, ffi.CData) else [operand_to_c(each) for each in values]


def _size_to_c(value: Any) -> Any:
    if isinstance(value, tracejit.SymInt):
        return value._size
    if isinstance(value, tracejit.Tensor):
        return lib.tj_size_from(value._handle)
    return lib.tj_size_of(operator.index(value))


def listed(values: Any) -> Sequence[Any]:
    """A sequence as it is, and anything else as a sequence of one."""
    return values if isinstance(values, (tuple, list, range)) else (values,)


def spread(arguments: Sequence[Any]) -> Sequence[Any]:
    """The numbers of f(2, 3) or of f((2, 3))."""
    return listed(arguments[0]) if len(arguments) == 1 else arguments


def _new_counted(pointer_type: str, convert: Callable[[Any], Any], *values: Any) -> Any:
    items = [convert(each) for each in values]
    if len(items) > _MAX_RANK:
        raise OverflowError(f"got {len(items)} dimensions, and the most is {_MAX_RANK}")
    return ffi.new(pointer_type, (len(items), items))[0]


# C takes these structs by value, and making one costs more than a small op.
_recent_counted = lru_cache(maxsize=1024)(_new_counted)


def _counted(pointer_type: str, convert: Callable[[Any], Any], values: Any) -> Any:
    values = listed(values)
    for each in values:
        if type(each) is not int:
            return _new_counted(pointer_type, convert, *values)
    return _recent_counted(pointer_type, convert, *values)


def string_to_c(value: FilePath) -> bytes:
    encoded = os.fsencode(value)
    if b"\0" in encoded:
        raise TypeError(f"{value!r} holds a null character")
    return encoded


def stream_to_c(stream: Any) -> Any:
    return ffi.cast("void *", getattr(stream, "cuda_stream", stream) or 0)


def _enum_converter(ctype: Any) -> Callable[[str], int]:
    """TJ_REDUCTION_MEAN is written "mean"."""
    codes = {name.split("_", 2)[2].lower(): code for name, code in ctype.relements.items()}

    def convert(value: str) -> int:
        if value not in codes:
            raise TypeError(f"needs one of {', '.join(codes)}, but got {value!r}")
        return int(codes[value])

    return convert


_TO_C: dict[str, Callable[[Any], Any]] = {
    "tj_tensor *": operand_to_c,
    "tj_tensor * *": _operands_to_c,
    "tj_size": _size_to_c,
    "tj_shape": partial(_counted, "tj_shape *", _size_to_c),
    "tj_size *": lambda sizes: [_size_to_c(each) for each in sizes],
    "tj_dims": lambda dims: _counted("tj_dims *", operator.index, () if dims is None else dims),
    "tj_dtype": dtype_to_c,
    "tj_device": device_to_c,
    "tj_memory_format": format_to_c,
    "char *": string_to_c,
    "_Bool": bool,
    "int": operator.index,
    "int64_t": operator.index,
    "size_t": operator.index,
}


def tensor_from_c(pointer: Any) -> Tensor:
    if not pointer:
        raise last_error()
    tensor = object.__new__(tracejit.Tensor)
    tensor._handle = _collected(_retain(pointer), _release)
    return tensor


def _check_status(status: int) -> None:
    if status:
        raise last_error()


def _check_pointer(pointer: Any) -> Any:
    if not pointer:
        raise last_error()
    return pointer


def _check_value(value: Any) -> Any:
    if lib.tj_error_status():
        raise last_error()
    return value


def _size_from_c(size: Any) -> Int:
    _check_value(size)
    return tracejit.SymInt(size) if size.expression else size.value


def _shape_from_c(shape: Any) -> tracejit.Size:
    _check_value(shape)
    # A traced size is copied, since cffi's fields do not keep their struct alive.
    return tracejit.Size(
        [
            tracejit.SymInt(ffi.new("tj_size *", size)[0]) if size.expression else size.value
            for size in shape.dims[0 : shape.rank]
        ]
    )


_FROM_C: dict[str, Callable[[Any], Any]] = {
    "tj_tensor *": tensor_from_c,
    "tj_status": _check_status,
    "tj_size": _size_from_c,
    "tj_shape": _shape_from_c,
    "void *": _check_value,
}

_TYPE_NAMES = {ffi.typeof(name): name for name in (*_TO_C, *_FROM_C)}


def _converter(ctype: Any) -> Callable[[Any], Any]:
    if ctype in _TYPE_NAMES and _TYPE_NAMES[ctype] in _TO_C:
        return _TO_C[_TYPE_NAMES[ctype]]
    return _enum_converter(ctype) if ctype.kind == "enum" else lambda value: value


class _Function:
    def __init__(self, name: str) -> None:
        self.function = getattr(lib, f"tj_{name}")
        signature = ffi.typeof(self.function)
        self.converters = [_converter(each) for each in signature.args]
        check = _check_pointer if signature.result.kind == "pointer" else _check_value
        self.finish = _FROM_C.get(_TYPE_NAMES.get(signature.result, ""), check)
        # Other results do not show a failure, so only the thread's status can.
        self.needs_clean_status = self.finish not in (tensor_from_c, _check_status)


bind = cache(_Function)


def _refusal(name: str, error: TypeError | OverflowError) -> Error:
    return (ArgumentError if isinstance(error, TypeError) else OutOfRangeError)(f"{name}: {error}")


def call(name: str, *arguments: Any, filling: Any = None) -> Any:
    """Calls tj_NAME in a scope of its own. Gives its result, or the tensors that it put in the
    array that `filling` is or gives."""
    bound = bind(name)
    if bound.needs_clean_status:
        lib.tj_error_clear()
    scope = _open_scope()
    try:
        converted = list(map(operator.call, bound.converters, arguments))
        result = bound.finish(bound.function(*converted))
        if filling is None:
            return result
        return tuple(map(tensor_from_c, filling if isinstance(filling, ffi.CData) else filling()))
    except (TypeError, OverflowError) as error:
        raise _refusal(name, error) from None
    finally:
        _close_scope(scope)
        if held_warnings:
            issue_held_warnings()


def op(name: str, *arguments: Any, out: Tensor | None = None) -> Tensor:
    """Calls a function that gives a tensor. If that is its first argument, so is the object."""
    if out is not None:
        return _op_into(out, name, arguments)
    bound = bind(name)
    scope = _open_scope()
    try:
        pointer = bound.function(*map(operator.call, bound.converters, arguments))
        first = arguments[0]
        if isinstance(first, tracejit.Tensor) and first._handle == pointer:
            return first
        return tensor_from_c(pointer)
    except (TypeError, OverflowError) as error:
        raise _refusal(name, error) from None
    finally:
        _close_scope(scope)
        if held_warnings:
            issue_held_warnings()


def _op_into(out: Tensor, name: str, arguments: tuple[Any, ...]) -> Tensor:
    if hasattr(lib, f"tj_{name}_out"):
        return op(f"{name}_out", out, *arguments)
    result = op(name, *arguments)
    if (out.dtype, out.shape) != (result.dtype, result.shape):
        wanted, found = (f"{x.dtype.name}{list(x.shape)}" for x in (result, out))
        raise Error(f"{name}: out must be {wanted}, but is {found}")
    return op("copy_", out, result)


def values_and_indices(name: str, *arguments: Any) -> ValuesAndIndices:
    room = room_for(2)
    return ValuesAndIndices(*call(name, *arguments, room, room + 1, filling=room))


def room_for(count: int) -> Any:
    return ffi.new("tj_tensor *[]", count)


def listing(name: str, *arguments: Any) -> str:
    """Calls a function whose text the caller must free."""
    return text_of(ffi.gc(call(name, *arguments), lib.free))


def refuse_unless(condition: bool, function: str, argument: str) -> None:
    if not condition:
        raise Error(f"{function}: {argument} is not supported")
