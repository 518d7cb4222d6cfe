"""Complex operands, against PyTorch. Each group of expressions is one trace, to save compiles."""

import itertools

import pytest
import torch
import tracejit as tj
from rows import TORCH

# fmt: off
FUNCTIONS = [
    "neg", "conj", "sgn", "abs", "angle", "sqrt", "rsqrt", "reciprocal", "square", "exp", "exp2",
    "expm1", "log", "log2", "log10", "log1p", "sigmoid", "sin", "cos", "tan", "sinh", "cosh",
    "tanh", "asin", "acos", "atan", "asinh", "acosh", "atanh",
]

# z and w are complex [rows, columns], r is real, and i holds indices of columns.
GROUPS = {
    "functions": [f"t.{name}(z)" for name in FUNCTIONS],
    "arithmetic": [
        "z * w + z", "z - w", "z / w", "z ** w", "z ** 2", "z ** -0.5", "2.5 ** z", "z ** (1 + 2j)",
        "r * 2j", "(1 - 1j) / z", "r.double() + z", "z * r[0]", "z == w", "z != z", "t.isnan(z)",
        "t.where(r > 0, z, 1j)", "t.complex(r, r * r)", "t.polar(r.abs(), r)", "t.lerp(z, w, 0.3)",
        "z.to(t.float64)", "r.to(t.complex128)", "z.bool()", "t.full_like(z, 2 - 3j)",
    ],
    "reductions": [
        "z.sum(0)", "z.sum()", "z.mean(1)", "t.sgn(z).prod(1)", "t.var(z, 1, correction=0)",
        "t.linalg.vector_norm(z)", "t.linalg.vector_norm(z, 1, 0)", "z.cumsum(1)",
        "z.cumprod(0)", "z.any()", "z @ w.mH", "t.linear(z, w)", "t.einsum('ab,ab->b', z, w)",
    ],
    "movement": [
        "z.T.contiguous()", "z[:, 1::2] * 1", "t.cat([z, w, r], 1)", "t.stack([z, w])", "z.flip(1)",
        "z.tril()", "z[:, i]", "z.index_add(1, i, w)", "z.masked_fill(r > 0, 1j)",
        "t.pad(z, (1, 2))", "z.real + z.imag", "t.view_as_real(z * w).flatten(1)",
        "t.view_as_complex(t.stack([r, r * 2], -1)) * z", "z.roll(1, 0)", "z[r > 0]",
        "z.view(z.numel())", "z.unflatten(0, (1, -1))", "z.as_strided((z.size(1),), (1,))",
    ],
    "factories": [
        "z.new_zeros(2)", "z.new_ones(z.shape)", "z.new_full((2,), 1j)", "z.new_empty(3).fill_(2j)",
        "t.empty_strided((2,), (2,), dtype=z.dtype, device=z.device).copy_(z.sum())",
    ],
}
WRITES = [
    "z.mul_(w)", "z.real.add_(r)", "z.imag[:, ::2] = 7", "z[0] = 1j", "z.T.imag.mul_(z.T.real)",
    "t.view_as_real(z)[..., 1].zero_()", "t.view_as_complex(t.view_as_real(z)).div_(w)",
    "part = z.real; z.add_(w); r.copy_(part)",
]
REFUSED = [
    "z < w", "t.maximum(z, w)", "z.floor()", "z.sign()", "z % w", "z // w", "z.amax()",
    "z.argmax()", "t.relu(z)", "t.softmax(z, 0)", "t.erf(z)", "z.clamp(0, 1)", "z.topk(1)",
    "r.add_(z)", "r.fill_(1j)", "r.imag", "t.complex(r, r.double())", "t.view_as_complex(r)",
    "t.full((1,), 1e300j, dtype=t.complex64)", "float(z[0, 0])",
    "t.lerp(r, r, 1j)", "r.index_fill(1, i, 1j)", "r.__setitem__(0, 1j)", "r.__setitem__(i, 1j)",
]
# fmt: on

SHAPES = [(3, 5), (2, 37), (1, 1), (17, 8), (4, 0)]
TOLERANCES = {torch.complex64: 2e-5, torch.complex128: 1e-12}
each_dtype = pytest.mark.parametrize("dtype", TOLERANCES, ids=str)


def operands(shape, dtype):
    torch.manual_seed(shape[1])
    z, w = torch.randn(2, *shape, dtype=dtype)
    return [z, w, torch.randn(shape, dtype=dtype.to_real()), torch.arange(shape[1]) // 2]


def ours(tensors, device):
    return [tj.from_dlpack(x.clone()).to(device) for x in tensors]


def evaluate(codes, t, z, w, r, i):
    return [eval(code, {"t": t, "z": z, "w": w, "r": r, "i": i}) for code in codes]


def assert_close(names, found, expected, dtype):
    for name, own, other in zip(names, found, expected, strict=True):
        torch.testing.assert_close(
            torch.from_dlpack(own.cpu()),
            other.detach(),
            rtol=TOLERANCES[dtype],
            atol=TOLERANCES[dtype],
            equal_nan=True,
            msg=lambda text, name=name: f"{name}: {text}",
        )


@each_dtype
@pytest.mark.parametrize("group", GROUPS)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_values(group, dtype, device, full):
    codes = GROUPS[group][:: 1 if full or dtype == torch.complex64 else 5]
    examples = ours(operands(SHAPES[0], dtype), device)
    traced = tj.trace(lambda *inputs: evaluate(codes, tj, *inputs), *examples)
    for shape in SHAPES:
        inputs = operands(shape, dtype)
        expected = evaluate(codes, TORCH, *inputs)
        assert_close(codes, traced(*ours(inputs, device)), expected, dtype)
        if full:
            assert_close(codes, evaluate(codes, tj, *ours(inputs, device)), expected, dtype)


def gradients(code, t, *inputs):
    wrt = [x.requires_grad_() for x in inputs[:3]] if t is TORCH else list(inputs[:3])
    (y,) = evaluate([code], t, *inputs)
    weights = t.arange(y.numel(), device=y.device).reshape(y.shape) % 7 - 2
    loss = (y * weights * (1 + 2j)).real.sum()
    if t is not TORCH:
        return tj.grad(loss, wrt)
    if not loss.requires_grad:
        return [torch.zeros_like(x) for x in wrt]
    return torch.autograd.grad(loss, wrt, materialize_grads=True)


@pytest.mark.parametrize("group", GROUPS)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_gradients(group, device, full):
    for code in GROUPS[group][:: 1 if full else 6]:
        examples = ours(operands(SHAPES[0], torch.complex128), device)
        traced = tj.trace(lambda *inputs, code=code: gradients(code, tj, *inputs), *examples)
        inputs = operands((4, 9), torch.complex128)
        inputs[0][0, :2] = torch.tensor([0.5, 0.5j])  # on the axes, where formulas change
        found = traced(*ours(inputs, device))
        assert_close([code] * 3, found, gradients(code, TORCH, *inputs), torch.complex128)


@each_dtype
def test_branch_cuts_and_extremes(dtype, device):
    limits = torch.finfo(dtype)
    sizes = [0.0, 0.5, 2.0, limits.tiny * 4, limits.max / 4]
    parts = [sign * size for size in sizes for sign in (1, -1)]
    z = torch.tensor([complex(*pair) for pair in itertools.product(parts, parts)], dtype=dtype)
    z = z[z != 0]
    names = ["abs", "angle", "sqrt", "log", "asin", "acos", "atan", "asinh", "acosh", "atanh"]
    codes = [f"t.{name}(z)" for name in names] + ["z / (z * 2)"]
    traced = tj.trace(lambda z: evaluate(codes, tj, z, z, z, z), *ours([z], device))
    assert_close(codes, traced(*ours([z], device)), evaluate(codes, TORCH, z, z, z, z), dtype)


def write(code, t, z, w, r, i):
    exec(code, {"t": t, "z": z, "w": w, "r": r, "i": i})
    return z + r, z.imag


@pytest.mark.parametrize("code", WRITES)
def test_writes(code, device):
    examples = ours(operands(SHAPES[0], torch.complex64), device)
    traced = tj.trace(lambda *inputs: write(code, tj, *inputs), *examples)
    for run in traced, lambda *inputs: write(code, tj, *inputs):
        theirs = operands((4, 19), torch.complex64)
        own = ours(theirs, device)
        found, expected = [*run(*own), *own], [*write(code, TORCH, *theirs), *theirs]
        assert_close([code] * 6, found, expected, torch.complex64)


@pytest.mark.parametrize("code", REFUSED)
def test_refusals(code, device):
    inputs = operands(SHAPES[0], torch.complex64)
    with pytest.raises((RuntimeError, TypeError)):
        evaluate([code], TORCH, *inputs)
    with pytest.raises(tj.Error):
        evaluate([code], tj, *ours(inputs, device))
