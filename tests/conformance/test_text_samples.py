"""The stored samples of the text format still mean what they meant, by PyTorch's account."""

import math
import re
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
import tracejit as tj

ROOT = Path(__file__).parents[2]
SAMPLES = ROOT / "tests" / "formats"
TABLE = torch.arange(20.0).reshape(10, 2)

pytestmark = pytest.mark.filterwarnings("ignore:Sparse invariant")


def run_sample(name, inputs, resaved_in=None):
    """Gives the outputs by name, as PyTorch's tensors."""
    graph = tj.load(SAMPLES / name)
    if resaved_in:
        graph.save(resaved_in / name)
        graph = tj.load(resaved_in / name)
    names = re.findall(r'(?m)^output ("(?:\\.|[^"])*"|\w+) = ', str(graph))
    outputs = graph(*(x if isinstance(x, tj.Tensor) else tj.from_dlpack(x) for x in inputs))
    return {
        name: torch.from_dlpack((y.to_dense() if y.is_sparse else y).clone())
        for name, y in zip(names, outputs, strict=False)
    }


def assert_same(found, expected):
    assert found.keys() == expected.keys()
    for name, value in expected.items():
        torch.testing.assert_close(
            found[name], value, rtol=1e-4, atol=1e-5, equal_nan=True, msg=f"{name}: {{}}".format
        )


def philox_word(key, stream, position):
    counter = [position // 4, 0, stream, 0]
    low, high = key, 0
    for _ in range(10):
        first, second = 0xD2511F53 * counter[0], 0xCD9E8D57 * counter[2]
        words = (second >> 32 ^ counter[1] ^ low, second, first >> 32 ^ counter[3] ^ high, first)
        counter = [word % 2**32 for word in words]
        low, high = low + 0x9E3779B9, high + 0xBB67AE85
    return counter[position % 4]


def elementwise_results(x, ids):
    unary = "neg abs floor ceil trunc sqrt exp log tanh erf exp2 expm1 log2 log10 log1p sin cos tan"
    unary += " asin acos atan sinh cosh erfc relu sigmoid"
    binary = "pow atan2 add sub mul div fmod eq ne lt le"
    half = torch.tensor(0.5)
    words = [[philox_word(7, 0, position) for position in row] for row in ids.tolist()]
    return {
        **{op: getattr(torch, op)(x) for op in unary.split()},
        **{op: getattr(torch, op)(x, half) for op in binary.split()},
        "rint": x.round(),
        "softplus": F.softplus(x),
        "max": x.maximum(half),
        "min": x.minimum(half),
        "not": ~ids,
        "and": ids & 3,
        "or": ids | 3,
        "xor": ids ^ 3,
        "shl": ids << 3,
        "shr": ids >> 3,
        "fma": x * x + 1,
        "where": torch.where(x < 0.5, x, -math.inf),
        "philox": torch.tensor(words).int(),
        "assert": ids <= ids,
        "cast": x.half(),
    }


def moved_results(x, ids):
    gathered = TABLE.gather(0, ids)
    assigned = x.clone()
    assigned[:, 1] = x.sum(1)
    return {
        **dict.fromkeys(["detach", "clone", "to", "real"], x),
        "imag": -x,
        "view_as_complex": torch.complex(x, -x),
        "slice": x[::2],
        "windows": torch.stack([x[:, :2], x[:, 2:]]),
        "as_strided": x[:, 1],
        "pad": F.pad(x, (1, 2), value=9),
        "gather": gathered,
        "cat": torch.cat([x, gathered], 1),
        "scatter": TABLE.scatter_add(0, ids, gathered),
        "assign": assigned.flatten(),
        "surrogate": x.floor(),
    }


def line_results(x):
    return {
        **{op: getattr(x, op)(1, keepdim=True) for op in ("sum", "prod", "amax", "amin")},
        "cumsum": x.cumsum(0),
        "cumprod": x.cumprod(1),
        "argsort": x.argsort(dim=1, descending=True, stable=True)[:, :2],
        "lexsort": torch.tensor(sorted(range(len(x)), key=x.tolist().__getitem__)),
        "fft": torch.fft.fft(torch.complex(x, -x)),
        "ifft": torch.fft.ifft(torch.complex(x, -x), norm="forward"),
        "irfft": 4 * x,
    }


def product_results(x):
    gram = (x.T @ x)[None]
    filters = gram.reshape(2, 4, 2)
    window = {"padding": 1, "dilation": 2}
    response = F.conv1d(gram, filters, **window)
    first = x.expand(2, -1, -1).clone().requires_grad_()
    distances = torch.cdist(first, first.detach(), math.inf)
    return {
        "eigvalsh": torch.linalg.eigvalsh(gram).flatten(),
        "conv_transpose": F.conv_transpose1d(response, filters, **window),
        "conv_weight": torch.nn.grad.conv1d_weight(gram, filters.shape, response, **window),
        "pdist": torch.pdist(x),
        "cdist_grad": torch.autograd.grad(distances, first, distances.detach())[0],
    }


def check_decompositions(eigh, svd, gram):
    """Each vector's sign is open, so the factors are multiplied together again."""
    vectors = eigh[4:].reshape(4, 4)
    left, right = svd[4:].reshape(2, 4, 4)
    found = [eigh[:4], vectors.T * eigh[:4] @ vectors, svd[:4], left * svd[:4] @ right]
    expected = [torch.linalg.eigvalsh(gram), gram, torch.linalg.svdvals(gram), gram]
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(("rows", "is_resaved"), [(1, False), (6, True)])
def test_every_primitive(rows, is_resaved, tmp_path):
    random = torch.Generator().manual_seed(rows)
    x = torch.randn(rows, 4, generator=random)
    ids = torch.randint(10, (rows, 2), generator=random)
    state = torch.tensor([1.0, 2, 3])
    sparse = tj.sparse_coo_tensor(tj.tensor([[0, 2]]), tj.ones(2), (5,)).coalesce()
    scalars = map(torch.tensor, [-9, True, rows + 2])
    found = run_sample(
        "every_primitive.tj", [x, ids, *scalars, state, sparse], is_resaved and tmp_path
    )
    check_decompositions(found.pop("eigh"), found.pop("svd"), x.T @ x)
    others = {
        "tenth": torch.tensor(0.1, dtype=torch.float64),
        "size": torch.tensor((rows + 1) // 2 - 9),
        "iota": torch.arange(rows),
        "counted": torch.arange(rows + 2),
        "write": torch.tensor([2.0, 3, 4]),
    }
    results = elementwise_results(x, ids) | moved_results(x, ids)
    assert_same(found, results | line_results(x) | product_results(x) | others)
    assert state.tolist() == [2, 3, 4]


NUMBERS = {
    "float32": [1, -0.0, 0.5, 2.5e-3, 1e30, 1e-45, -math.inf],
    "float64": [0.1, 5e-324],
    "float16": [65504, 0.1, 6e-8],
    "bfloat16": [3e38, 0.1],
    **{f"int{bits}": [-(2 ** (bits - 1)), 2 ** (bits - 1) - 1] for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": [2**bits - 1] for bits in (8, 16, 32, 64)},
    "bool": [[True], [False]],
    "complex64": [1 + 2j, 3 - 4j],
    "complex128": 0.1 - 0.2j,
}


def check_numbers(found):
    for name, numbers in NUMBERS.items():
        ours, theirs = found.pop(name), torch.tensor(numbers, dtype=getattr(torch, name))
        assert (ours.dtype, repr(ours.tolist())) == (theirs.dtype, repr(theirs.tolist()))
    assert found.pop("nans").view(torch.uint32).tolist() == [0x7FC00000, 0xFFC00000, 0x7FC00001]


def scatter_results(picks):
    assert picks.tolist() == [2, 0, 2, 2]
    return {
        "replace": torch.tensor([1.0, 3, 2]),
        "product": torch.tensor([2.0, 3, 280]),
        "largest": torch.tensor([2.0, 3, 7]),
        "least": torch.tensor([1.0, 3, 2]),
        "marked": torch.tensor([1.0, 3, 1]),
        "sparse": torch.tensor([1.0, 0, 14]),
    }


def form_inputs(n, k):
    x = torch.randn(n, 3, generator=torch.Generator().manual_seed(n))
    longer = torch.arange(-3, n - 2, dtype=torch.int32)
    return [x, longer, torch.tensor([2, 0, 2, 2]), torch.tensor([k], dtype=torch.int32)]


@pytest.mark.parametrize(("n", "k", "is_resaved"), [(1, 3, False), (7, -3, True)])
def test_every_form(n, k, is_resaved, tmp_path):
    x, longer, picks, _ = inputs = form_inputs(n, k)
    found = run_sample("every_form.tj", inputs, is_resaved and tmp_path)
    check_numbers(found)
    filters = torch.arange(1.0, 5).reshape(2, 1, 1, 2)
    narrow = x.bfloat16().float()
    sizes = [(2 * k - n) * (n + 1), k // 2 * 100 + k % 4 * 10 + (k < n), 10 * min(n, 3) + max(k, 0)]
    expected = {
        "sizes": torch.tensor(sizes),
        "empty": torch.empty(0, 2, dtype=torch.int8),
        "real_constant": torch.tensor(2 + 0j),
        "tail": torch.tensor([17.0, 18, 19]),
        "repeats": torch.tensor([1.0, 5, 9]).expand(2, 3),
        "last_two": x[:, 1:],
        "pairs": torch.stack([x[:, :2], x[:, 1:]]),
        "cut": F.pad(x, (-1, 1)),
        "copy": x,
        "moved": x,
        "total": x.sum().reshape(1, 1),
        "order": x.argsort(dim=1),
        "typed": 2 * x,
        "quotient": longer.div(-2, rounding_mode="trunc"),
        "conv": (x[:, :2] - 2 * x[:, 1:])[None, None],
        "grouped": F.conv2d(x.expand(1, 2, n, 3), filters, None, (2, 1), (0, 1), (1, 2), 2),
        "wide": narrow @ narrow.T,
        '"back\\\\slash \u00e9"': torch.tensor(-7, dtype=torch.int16),
    }
    assert_same(found, expected | scatter_results(picks))


@pytest.mark.parametrize(("n", "k"), [(0, 1), (4, 1), (2, 2)])
def test_the_guards_of_every_form(n, k):
    with pytest.raises(tj.GuardError):
        run_sample("every_form.tj", form_inputs(n, k))


def test_the_samples_have_every_word_that_the_parser_looks_for():
    source = "".join(path.read_text() for path in ROOT.glob("formats/graph_parse*.c"))
    text = "".join(re.sub("#.*", "", path.read_text()) for path in SAMPLES.glob("*.tj"))
    words = set(re.findall(r'lexer, "(\w+)"[,)]', source))
    assert len(words) > 20
    assert words <= set(re.findall(r"(?<![%\w])\w+", text))
