"""Sparse tensors against PyTorch's: eagerly, and as the inputs and outputs of traces."""

from functools import partial

import pytest
import torch
import tracejit as tj

pytestmark = pytest.mark.filterwarnings("ignore:Sparse invariant", "ignore:.*inside a trace")

# Rows, columns, entries and the width of a dense operand. A trace sees the first alone.
SIZES = [(3, 5, 7, 4), (40, 9, 300, 17), (1, 1, 1, 1), (4, 6, 0, 8), (0, 3, 0, 2), (5, 2, 9, 0)]


def convert(t, x, device):
    return x if t is torch else tj.from_dlpack(x).to(device)


def operands(t, sizes, device, dtype=torch.float32):
    """u has repeated entries, c is coalesced, h has a dense dimension, and d and e are dense."""
    rows, columns, count, width = sizes
    random = torch.Generator().manual_seed(count)

    def numbers(*shape, low=-9, high=9, dtype=dtype):
        drawn = torch.randint(low, max(high, 1), shape, generator=random)
        return convert(t, drawn.to(dtype), device)

    def sparse(*dense):
        lines = [numbers(count, low=0, high=size, dtype=torch.int64) for size in (rows, columns)]
        return t.sparse_coo_tensor(t.stack(lines), numbers(count, *dense), (rows, columns, *dense))

    dense = {"d": numbers(rows, columns), "e": numbers(columns, width)}
    return {"u": sparse(), "c": sparse().coalesce(), "h": sparse(width), **dense}


def facts(x):
    """All that two equal tensors share. How many entries an uncoalesced one has is left open."""
    kind = str(x.dtype).split(".")[1], tuple(x.shape), x.sparse_dim(), x.dense_dim()
    if not x.is_sparse:
        return kind, x.tolist()
    return kind, x.coalesce().indices().tolist(), x.coalesce().values().tolist()


def as_function(code):
    names = [name for name in "uchde" if name in compile(code, "", "eval").co_names]
    return names, eval(f"lambda t, {', '.join(names)}: ({code})")


@pytest.mark.parametrize(
    "code",
    [
        "u.to_dense(), h.to_dense(), h.coalesce(), d.to_sparse()",
        "u + c, c - c * 3, t.zeros_like(h), -u.double()",
        "d + u, d.clone().sub_(c)",
        "u * 2.5, u / 2, u // 2, t.div(u, 4, rounding_mode='trunc'), u * d, d[:1] * c",
        "u @ e, t.sparse.mm(c, e), d.T @ u, c @ e.sum(1)",
    ],
)
def test_ops_run_eagerly_and_replay_from_text_at_any_size(code, device, tmp_path):
    names, function = as_function(code)

    def inputs(t, sizes):
        return list(map(operands(t, sizes, device).get, names))

    tj.trace(partial(function, tj), *inputs(tj, SIZES[0])).save(tmp_path / "model.tj")
    loaded = tj.load(tmp_path / "model.tj")
    for sizes in SIZES:
        if "d[:1]" in code and sizes[0] == 0:
            continue
        theirs = list(map(facts, function(torch, *inputs(torch, sizes))))
        assert list(map(facts, loaded(*inputs(tj, sizes)))) == theirs
        if sizes == SIZES[1]:
            assert list(map(facts, function(tj, *inputs(tj, sizes)))) == theirs


@pytest.mark.parametrize(
    "arguments",
    [
        "[[0, 2, 0], [1, 0, 1]], [1, 2, 3]",
        "[[1]], 5.0, (3,)",
        "size=(2, 3)",
        "size=()",
        "t.empty(1, 0), [], (3,)",
        "t.empty(2, 0), t.empty(0, 4)",
        "t.empty(1, 0), t.empty(0, 2, 0), (0, 2, 0)",
        "t.empty(0, 2), [5.0, 1.0]",
        "t.empty(0, 2), t.ones(2, 3)",
        "[[0]], t.empty(1, 0), (3, 0)",
        "[[2**20, 0], [5, 2**31]], [1j, 2]",
    ],
)
def test_shapes_follow_pytorch(arguments, device):
    ours = eval(f"t.sparse_coo_tensor({arguments}, device=device)", {"t": tj, "device": device})
    theirs = eval(f"t.sparse_coo_tensor({arguments})", {"t": torch})
    assert facts(ours) == facts(theirs)
    assert (ours._nnz(), ours.is_coalesced()) == (theirs._nnz(), theirs.is_coalesced())


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("t.sparse_coo_tensor([0], [1.0], (3,))", r"shape \[sparse_dim, nnz\]"),
        ("t.sparse_coo_tensor([[0, 1]], [1.0], (3,))", r"\[1, 2\] and \[1\]"),
        ("t.sparse_coo_tensor([[0]], t.ones(1, 2), (3, 4))", r"do not make size \[3, 4\]"),
        ("t.sparse_coo_tensor([[0], [0]], [1.0], (3,))", r"do not make size \[3\]"),
        ("t.sparse_coo_tensor([[0], [3]], [1.0], (4, 3))", "sparse_coo_tensor: .*out of range"),
        ("t.sparse_coo_tensor([[-1]], [1.0])", "sparse_coo_tensor: .*out of range"),
        ("t.sparse_coo_tensor(size=(2**40, 2**40))", "too large"),
        ("u.values()", "values: .*coalesce"),
        ("d.coalesce()", "coalesce: needs a sparse"),
        ("d.to_sparse(0)", "to_sparse: sparse_dim 0"),
        ("u + h", "add: shapes"),
        ("d[0] + u", "add: .*does not broadcast"),
        ("u / d", "div: .*number"),
        ("u @ d", r"matmul: cannot multiply shapes \[3, 5\] and \[3, 5\]"),
    ],
)
def test_both_libraries_refuse(code, message):
    with torch.sparse.check_sparse_tensor_invariants(), pytest.raises((RuntimeError, IndexError)):
        eval(code, {"t": torch, **operands(torch, SIZES[0], "cpu")})
    with pytest.raises(tj.Error, match=message):
        eval(code, {"t": tj, **operands(tj, SIZES[0], "cpu")})


def test_gradients_reach_the_values_and_the_dense_operands(device):
    def loss(t, indices, values, d, e):
        s = t.sparse_coo_tensor(indices, values, d.shape)
        scaled = (s * d + s / 4).coalesce()
        return ((scaled @ e).sum() + (d.T @ s).sum() + (d + s).square().sum()) / 16

    def inputs(t, sizes):
        made = operands(t, sizes, device)
        return made["u"]._indices(), made["u"]._values(), made["d"], made["e"]

    traced = tj.trace(lambda *x: tj.grad(loss(tj, *x), x[1:]), *inputs(tj, SIZES[0]))
    indices, *wrt = inputs(torch, SIZES[1])
    wrt = [x.clone().requires_grad_() for x in wrt]
    theirs = torch.autograd.grad(loss(torch, indices, *wrt), wrt)
    assert list(map(facts, traced(*inputs(tj, SIZES[1])))) == [facts(x.to_dense()) for x in theirs]


def test_jit_traces_again_only_for_another_layout(device):
    double = tj.jit(lambda x: x * 2)
    for sizes in SIZES[:2]:
        ours, theirs = operands(tj, sizes, device), operands(torch, sizes, "cpu")
        for name in "uchd":
            assert facts(double(ours[name])) == facts(theirs[name] * 2)
    assert double.trace_count == 4


def test_set_refuses_the_parts_of_a_sparse_tensor():
    x = tj.ones(2, 3)
    sparse = x.to_sparse()
    values = sparse.values()
    with pytest.raises(tj.Error, match="values of a sparse tensor"):
        values.set_(x)
    with pytest.raises(tj.Error, match="values of a sparse tensor"):
        sparse.indices().as_strided_((), ())
    del sparse
    assert values.set_(x).shape == (2, 3)


def test_coalesce_refuses_a_traced_shape_whose_positions_would_wrap():
    def model(indices, values, side):
        return tj.sparse_coo_tensor(indices, values, (side.size(0),) * 2).coalesce().values()

    entries = tj.tensor([[0, 0], [1, 1]]), tj.ones(2)
    traced = tj.trace(model, *entries, tj.ones(3))
    assert traced(*entries, tj.ones(1).expand(2**20)).tolist() == [2]
    with pytest.raises(tj.Error):
        traced(*entries, tj.ones(1).expand(2**40))
