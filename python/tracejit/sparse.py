"""The names of torch.sparse."""

from ._layers import mm

__all__ = ["mm"]
