"""A row of the table, and how each library runs it."""

import re
import warnings
from dataclasses import dataclass
from functools import cached_property

import torch
from operands import Operand

NAMES = "xyzuvw"

torch.set_num_threads(1)
torch.backends.mkldnn.enabled = False  # its kernels have their own ways with infinities
torch.backends.cuda.enable_flash_sdp(False)  # on the CPU too; that kernel turns NaN into 0


class _Torch:
    """`torch` with the names of `torch.nn.functional` at the top level."""

    def __getattr__(self, name):
        return getattr(torch.nn.functional, name, None) or getattr(torch, name)


TORCH = _Torch()


@dataclass(frozen=True)
class Row:
    code: str
    shapes: str
    is_elementwise: bool = False  # so it takes extreme values, and keeps the sign of a zero
    guards: bool = False  # a replay at other sizes may be refused
    slack: float = 1  # multiplies the tolerance

    def __str__(self):
        return f"{self.code} | {self.shapes}"

    @cached_property
    def _function(self):
        try:
            return eval(f"lambda t, {', '.join(NAMES[: len(self.shapes.split())])}: {self.code}")
        except SyntaxError:
            return self._run_statement

    def _run_statement(self, t, *tensors):
        names = dict(zip(NAMES, tensors, strict=False), t=t)
        exec(self.code, names)
        return names["x"]

    def run(self, t, *tensors):
        """Gives the results as a list."""
        with warnings.catch_warnings(action="ignore"):
            result = self._function(t, *tensors)
        return list(result) if isinstance(result, tuple | list) else [result]

    def operands(self, trial):
        return [Operand(word, i, trial) for i, word in enumerate(self.shapes.split())]

    @property
    def can_mix_dtypes(self):
        later = zip(NAMES[1:], self.shapes.split()[1:], strict=False)
        return any(
            re.search(rf"\b{name}\b", self.code) and not set(word) & set("?<!")
            for name, word in later
        )
