"""PyTorch: eager, torch.compile, and torch.compile with CUDA graphs."""

import types
import warnings
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from networks import Network, Tensor
from noise import Array
from peer_base import LEARNING_RATE, Peer
from workloads import Function, Random


def attention(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None) -> Tensor:
    """Takes and gives [batch, length, heads, size]. Without a mask it is causal."""
    by_head = query.transpose(1, 2), key.transpose(1, 2), value.transpose(1, 2)
    return F.scaled_dot_product_attention(*by_head, mask, is_causal=mask is None).transpose(1, 2)


class TorchOps:
    def __init__(self, device: str) -> None:
        self.arange = lambda count: torch.arange(count, device=device)
        self.attention = attention
        self.batch_norm = F.batch_norm
        self.chunk = torch.chunk
        self.conv2d = lambda x, w, b, stride, groups: F.conv2d(
            x, w, b, stride, int(w.shape[-1]) // 2, 1, groups
        )
        self.cross_entropy = F.cross_entropy
        self.embedding = F.embedding
        self.embedding_backward = lambda g, i, n: torch.ops.aten.embedding_dense_backward(
            g, i, n, -1, False
        )
        self.exp = torch.exp
        self.gelu = F.gelu
        self.gelu_tanh = lambda x: F.gelu(x, approximate="tanh")
        self.group_norm = F.group_norm
        self.halve_by_max = lambda x: F.max_pool2d(x, 3, 2, 1)
        self.image_mean = lambda x: F.adaptive_avg_pool2d(x, 1).flatten(1)
        self.layer_norm = lambda x, w, b, eps: F.layer_norm(x, w.shape, w, b, eps)
        self.linear = F.linear
        self.log_softmax = lambda x: torch.log_softmax(x, -1)
        self.maximum = torch.maximum
        self.minimum = torch.minimum
        self.pad_with_zeros = lambda x: F.pad(x, (1, 1, 1, 1))
        self.pdist = F.pdist
        self.relu = torch.relu
        self.sigmoid = torch.sigmoid
        self.silu = F.silu
        self.softmax = lambda x: torch.softmax(x, -1)
        self.sort = lambda x: tuple(torch.sort(x, stable=True))
        self.sqrt = torch.sqrt
        self.store = lambda cache, position, value: cache.index_copy_(1, position, value)
        self.tanh = torch.tanh
        self.to_float = lambda x: x.float()
        self.unique_rows = lambda x: torch.unique(x, dim=0, return_inverse=True)


class Module(torch.nn.Module):  # type: ignore[misc]
    """Only the parameters of a module are frozen by Inductor, or exported as ONNX's weights."""

    def __init__(self, network: Network, ops: TorchOps, weights: dict[str, Tensor]) -> None:
        super().__init__()
        self.function = network.forward
        self.ops = ops
        for name, weight in weights.items():
            self.register_parameter(name, torch.nn.Parameter(weight, network.use == "training"))

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return self.function(self.ops, self._parameters, *inputs)


def with_own_code(function: Any) -> Function:
    """Dynamo keeps what it compiled with the code, and would try one workload's for the next."""
    code = function.__code__.replace(co_name=f"workload{id(function)}")
    return types.FunctionType(code, function.__globals__, closure=function.__closure__)


class Torch(Peer):
    version = f"PyTorch {torch.__version__}"

    def __init__(self, device: str, compiles: bool, uses_graphs: bool) -> None:
        self.device = device
        self.compiles = compiles
        self.uses_graphs = uses_graphs
        self.ops = TorchOps(device)
        warnings.filterwarnings("ignore", "TensorFloat32")
        torch.set_grad_enabled(False)
        torch.backends.cudnn.benchmark = True
        torch.backends.cudnn.allow_tf32 = False
        if compiles:
            self.configure_inductor()

    def configure_inductor(self) -> None:
        from torch._inductor import config
        from torch._inductor.cpu_vec_isa import pick_vec_isa

        config.triton.cudagraph_or_error = self.uses_graphs
        config.layout_optimization = self.device == "cpu"
        if self.device == "cpu" and not pick_vec_isa():
            raise SystemExit(
                "Inductor would emit scalar code (a conda-forge build needs LD_PRELOAD=libsleef.so)"
            )

    def compile(self, function: Function, is_dynamic: bool = False) -> Function:
        if not self.compiles:
            return function
        mode = "reduce-overhead" if self.uses_graphs else None
        compiled: Function = torch.compile(with_own_code(function), dynamic=is_dynamic, mode=mode)
        return compiled

    def kernel(self, function: Function) -> Function:
        ops = self.ops
        return self.compile(lambda *inputs: function(ops, *inputs))

    def network(self, network: Network, dtype: str) -> Function:
        if self.compiles:
            # Freezing loses track of which inputs are static, so it cannot graph writes to them.
            torch._inductor.config.freezing = not (self.uses_graphs and network.use == "decoding")
        floats = getattr(torch, dtype)
        weights = {name: self.put(array).to(floats) for name, array in network.weights.items()}
        module = Module(network, self.ops, weights)
        # The caches are written in place, so they need not pass through the compiled function.
        forward = self.compile(lambda *inputs: module(*inputs)[:2], len(network.batches) > 1)
        if network.use == "decoding":
            return lambda *inputs: (*forward(*inputs), *inputs[2:])
        return self.with_adam(forward, module) if network.use == "training" else forward

    def with_adam(self, forward: Function, module: Module) -> Function:
        optimiser = torch.optim.Adam(module.parameters(), LEARNING_RATE, fused=True)

        def step(*batch: Tensor) -> tuple[Tensor]:
            with torch.enable_grad():
                (loss,) = forward(*batch)
                loss.backward()
            optimiser.step()
            optimiser.zero_grad()
            return (loss.detach(),)

        return step

    def put(self, array: Array) -> Tensor:
        tensor = torch.from_numpy(array).to(self.device)
        # Without TF32, cuDNN is faster on the plain layout.
        if tensor.dim() == 4 and self.device == "cpu":
            return tensor.contiguous(memory_format=torch.channels_last)
        return tensor

    def put_batches(self, network: Network) -> list[list[Tensor]]:
        if network.use != "decoding":
            return super().put_batches(network)
        batch = [torch.from_numpy(array).to(self.device) for array in network.batches[0]]
        if self.uses_graphs:
            for tensor in batch:
                torch._dynamo.mark_static_address(tensor)
        return [batch]

    def fetch(self, tensor: Tensor) -> Array:
        array: Array = tensor.float().cpu().numpy()
        return array

    def draw(self, spec: Random, dtype: str) -> Tensor:
        if spec.kind == "ids":
            return torch.randint(spec.limit, spec.shape, device=self.device)
        empty = torch.empty(spec.shape, dtype=getattr(torch, dtype), device=self.device)
        return empty.normal_() if spec.kind == "normal" else empty.uniform_(0.1, 1.1)

    def in_place_of(self, earlier: Tensor, tensor: Tensor) -> Tensor:
        return earlier.copy_(tensor) if self.uses_graphs else tensor

    def wait(self, result: object) -> None:
        if self.device == "cuda":
            torch.cuda.synchronize()

    def peak_bytes(self, call: Callable[[], object]) -> int | None:
        if self.device == "cpu":
            return super().peak_bytes(call)
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        call()
        peak: int = torch.cuda.max_memory_allocated() - before
        torch.cuda.empty_cache()
        return None if self.uses_graphs else peak  # a graph's pool is not counted
