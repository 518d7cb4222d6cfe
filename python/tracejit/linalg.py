"""The part of `torch.linalg` that TraceJIT has."""

from ._call import Dims, op
from ._dtypes import DType
from ._tensor import Tensor

__all__ = ["vector_norm"]


def vector_norm(
    x: Tensor,
    ord: float = 2,
    dim: Dims | None = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
    out: Tensor | None = None,
) -> Tensor:
    return op("vector_norm_dims", x.to(dtype) if dtype else x, ord, dim, keepdim, out=out)
