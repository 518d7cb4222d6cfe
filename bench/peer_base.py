"""What the benchmark needs of a peer."""

import ctypes
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path

from networks import Network, Tensor
from noise import Array
from workloads import Function, Random

LEARNING_RATE = 1e-3


def resident_bytes(field: str) -> int:
    (kilobytes,) = re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return 1024 * int(kilobytes)


class Peer(ABC):
    version: str

    @abstractmethod
    def network(self, network: Network, dtype: str) -> Function:
        """Gives `forward` without its ops and weights; in training, a whole step.

        The weights are on the device by then. Compiling is left to the first call.
        """

    @abstractmethod
    def put(self, array: Array) -> Tensor: ...

    @abstractmethod
    def fetch(self, tensor: Tensor) -> Array: ...

    def kernel(self, function: Function) -> Function:
        raise NotImplementedError

    def draw(self, spec: Random, dtype: str) -> Tensor:
        raise NotImplementedError

    def put_batches(self, network: Network) -> list[list[Tensor]]:
        return [[self.put(array) for array in batch] for batch in network.batches]

    def use_dtype(self, dtype: str) -> None:
        """Is told the dtype of the workload whose calls follow."""
        return

    def in_place_of(self, earlier: Tensor, tensor: Tensor) -> Tensor:
        """The tensor, ready to be the input that was `earlier` in the first call."""
        return tensor

    def wait(self, result: object) -> None:
        """Returns when the device has finished the result."""
        return

    def peak_bytes(self, call: Callable[[], object]) -> int | None:
        """Calls once, and gives the most memory that this took beyond the weights and inputs."""
        ctypes.CDLL(None).MallocExtension_ReleaseFreeMemory()
        Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
        before = resident_bytes("VmRSS")
        call()
        return max(resident_bytes("VmHWM") - before, 0)
