"""Named tensors in .safetensors files, with the calls of `safetensors.torch`."""

from collections.abc import Mapping

from ._call import FilePath, call, op, string_to_c
from ._dtypes import Device
from ._library import ffi, lib, text_of
from ._tensor import Tensor

__all__ = ["load_file", "save_file"]


def load_file(filename: FilePath, device: Device = "cpu") -> dict[str, Tensor]:
    """On the CPU the tensors lie on a mapping of the file; a write to one never reaches it."""
    with ffi.gc(call("safetensors_open", filename), lib.tj_safetensors_close) as file:
        count = call("safetensors_count", file)
        names = [text_of(call("safetensors_name", file, i)) for i in range(count)]
        return {name: op("safetensors_get", file, name).to(device) for name in names}


def save_file(tensors: Mapping[str, Tensor], filename: FilePath) -> None:
    names = [ffi.new("char[]", string_to_c(name)) for name in tensors]
    call("safetensors_save", filename, names, tensors.values(), len(tensors))
