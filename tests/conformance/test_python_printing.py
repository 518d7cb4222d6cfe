"""A tensor's repr is PyTorch's, without `torch.` before a dtype or a layout."""

import re

import pytest
import torch
import tracejit as tj

NAN, INF = float("nan"), float("inf")
RANDOM = torch.randn(7, 9, 20, generator=torch.Generator().manual_seed(1))
TENSORS = [
    *map(torch.tensor, [3.0, 7, True, 1j, [True, False], [1, 2.5], [1, 2000.5], [1e9, 1], [1e-5]]),
    *map(torch.tensor, [[NAN, 1, -INF], [NAN, 1.5], [0.0, -0.0], [1 + 2j, -1.5 - 100j, NAN]]),
    torch.tensor([1e300, 1e-300], dtype=torch.float64),
    torch.tensor([2**64 - 1, 5], dtype=torch.uint64),
    torch.arange(40.0),
    torch.arange(1001),
    torch.arange(2000).reshape(2, 10, 100) - 50,
    torch.arange(24, dtype=torch.int8).reshape(2, 1, 3, 4),
    torch.zeros(0),
    torch.zeros(0, 3),
    torch.zeros(0, dtype=torch.int64),
    torch.zeros(2, 0, dtype=torch.float16),
    RANDOM,
    RANDOM.permute(2, 0, 1)[::2, 1],
    RANDOM[0, 0].bfloat16(),
    RANDOM[0, :2].half() * 100,
    torch.view_as_complex(RANDOM[0, 0].double().view(10, 2)),
]


def on_one_line_after_the_elements(text):
    return re.sub(r",\s+(?=\w+=)", ", ", text.replace("torch.", ""))


def assert_prints_alike(ours, theirs):
    assert on_one_line_after_the_elements(repr(ours)) == on_one_line_after_the_elements(
        repr(theirs)
    )


@pytest.mark.parametrize("theirs", TENSORS, ids=range(len(TENSORS)))
def test_dense_and_meta(theirs, device):
    ours = tj.from_dlpack(theirs)
    assert_prints_alike(ours.to("meta"), theirs.to("meta"))
    ours = ours.to(device)
    with tj.device(device):
        assert_prints_alike(ours, theirs)


@pytest.mark.parametrize(
    "dense", [RANDOM[0, :3, :4].relu(), RANDOM.long(), torch.zeros(2, 3).double()]
)
@pytest.mark.parametrize("sparse_dim", [1, 2])
def test_sparse(dense, sparse_dim, device):
    with tj.device(device):
        ours = tj.from_dlpack(dense).to(device).to_sparse(sparse_dim)
        assert_prints_alike(ours, dense.to_sparse(sparse_dim))


def test_remarks_go_on_a_new_line_when_they_do_not_fit():
    assert repr(tj.tensor([0.5] * 9, dtype=tj.float64)).endswith("],\n       dtype=float64)")


def test_a_traced_value_shows_its_sizes_and_guards_nothing():
    texts = []

    def model(x):
        tj.name(x.size(0), "batch")
        texts.append(repr(x.repeat(2, 1)[:, :1].half().sum(1)))
        return x

    assert tj.trace(model, tj.ones(2, 3))(tj.ones(5, 1)).shape == (5, 1)
    assert texts == ["tensor(..., size=(2*batch,), dtype=float16)"]
