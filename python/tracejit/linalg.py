"""The part of `torch.linalg` that TraceJIT has."""

from typing import NamedTuple

from ._call import Dims, call, op, refuse_unless, room_for
from ._dtypes import DType
from ._tensor import Tensor

__all__ = ["eigh", "eigvalsh", "lstsq", "vector_norm"]


class Eigensystem(NamedTuple):
    eigenvalues: Tensor
    eigenvectors: Tensor


class LeastSquares(NamedTuple):
    solution: Tensor
    residuals: Tensor
    rank: Tensor
    singular_values: Tensor


def _is_upper(function: str, triangle: str) -> bool:
    refuse_unless(triangle in ("L", "l", "U", "u"), function, f"UPLO={triangle!r}")
    return triangle.upper() == "U"


def eigh(A: Tensor, UPLO: str = "L") -> Eigensystem:
    room = room_for(2)
    return Eigensystem(*call("eigh", A, _is_upper("eigh", UPLO), room, room + 1, filling=room))


def eigvalsh(A: Tensor, UPLO: str = "L") -> Tensor:
    return op("eigvalsh", A, _is_upper("eigvalsh", UPLO))


def lstsq(
    A: Tensor,
    B: Tensor,
    rcond: float | None = None,
    *,
    driver: str | None = None,
) -> LeastSquares:
    """Every driver works as gelsd does and fills in all four results, some of which PyTorch leaves
    empty."""
    refuse_unless(driver in (None, "gels", "gelsy", "gelsd", "gelss"), "lstsq", f"{driver=}")
    room = room_for(4)
    places = (room + i for i in range(4))
    return LeastSquares(*call("lstsq", A, B, -1 if rcond is None else rcond, *places, filling=room))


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
