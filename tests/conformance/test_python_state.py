"""Writes, reads of values, and random state, from Python."""

import numpy as np
import pytest
import tracejit as tj


def test_an_in_place_op_gives_the_same_object(device):
    x = tj.zeros(2, device=device)
    assert x.add_(1) is x
    assert tj.mul(x, 3, out=x) is x
    assert tj.cumsum(x, 0).tolist() == [3, 6]
    with pytest.raises(tj.Error, match=r"out must be float32\[4\]"):
        tj.cat([x, x], out=x)


def test_a_replay_writes_to_what_it_captured(device):
    cache = tj.zeros(3, device=device)

    @tj.jit
    def store(value, position):
        cache[position] = value
        return cache.sum()

    totals = [store(tj.tensor(n + 1.0, device=device), tj.tensor(n)).item() for n in range(3)]
    assert (totals, cache.tolist(), store.trace_count) == ([1, 3, 6], [1, 2, 3], 1)


def test_a_read_only_array_is_not_written():
    array = np.zeros(2)
    array.flags.writeable = False
    with pytest.raises(tj.Error, match="read-only"):
        tj.from_numpy(array).add_(1)
    assert not array.any()


def test_a_branch_on_a_value_warns_and_is_guarded(device):
    total = tj.zeros(1, device=device)

    def model(x):
        total.add_(x)
        return x if total.sum() > 0 else -x

    one = tj.ones(1, device=device)
    with pytest.warns(UserWarning):
        traced = tj.trace(model, one)
    with pytest.raises(tj.GuardError):
        traced(one * -5)
    assert total.item() == 0
    jitted = tj.jit(model)
    with pytest.warns(UserWarning):
        assert (jitted(one).item(), jitted(one * -5).item(), total.item()) == (1, 5, -4)
    assert "read" in jitted.retrace_reasons[0]


def test_check_trace_finds_what_a_trace_could_not_see(device):
    settings = {"scale": 2}

    def model(x, shift):
        return {"y": x * settings["scale"] + shift, "rows": x.shape[0]}

    traced = tj.trace(model, tj.ones(2, device=device), 1)
    tj.check_trace(model, traced, tj.ones(5, device=device), 1)
    settings["scale"] = 3
    with pytest.raises(tj.Error, match="check_trace"):
        tj.check_trace(model, traced, tj.ones(5, device=device), 1)
    del settings["scale"]
    with pytest.raises(KeyError):
        tj.check_trace(model, traced, tj.ones(5, device=device), 1)


@pytest.mark.parametrize(
    ("draw", "mean", "variance"),
    [
        (lambda x: tj.rand_like(x), 1 / 2, 1 / 12),
        (lambda x: tj.randn(x.shape, device=x.device), 0, 1),
        (lambda x: tj.randint(2, 5, x.shape, device=x.device), 3, 2 / 3),
        (lambda x: tj.randint_like(x, high=2), 1 / 2, 1 / 4),
        (lambda x: tj.bernoulli(x / 4), 1 / 4, 3 / 16),
        (lambda x: tj.dropout(x, 0.2), 1, 1 / 4),
    ],
)
def test_draws_are_fresh_on_replay_and_repeat_after_a_seed(draw, mean, variance, device):
    x = tj.ones(100_000, device=device)
    traced = tj.trace(draw, x[:4])
    tj.manual_seed(7)
    first, second = traced(x).tolist(), traced(x).tolist()
    tj.manual_seed(7)
    assert draw(x).tolist() == first != second
    assert (np.mean(first), np.var(first)) == pytest.approx((mean, variance), abs=0.02)


def test_generators_and_saved_states(device):
    def draw(generator=None):
        return tj.rand(4, generator=generator, device=device).tolist()

    saved = tj.get_rng_state(device)
    first = draw()
    tj.set_rng_state(saved, device)
    generator = tj.Generator(device).manual_seed(3)
    state = generator.get_state()
    assert draw(generator) == draw(state) != draw(generator)
    assert draw() == first


def test_pinned_memory(device):
    x = tj.arange(3)
    assert not x.is_pinned()
    if device != "cpu":
        assert x.pin_memory().is_pinned()
        assert x.pin_memory().to(device, non_blocking=True).tolist() == [0, 1, 2]


@pytest.mark.parametrize("chance", [-0.1, 1.5, float("nan")])
def test_bernoulli_refuses_what_is_no_probability(chance, device):
    traced = tj.trace(tj.bernoulli, tj.ones(2, device=device))
    assert traced(tj.tensor([0.0, 1, 1], device=device)).tolist() == [0, 1, 1]
    for draw in tj.bernoulli, traced:
        with pytest.raises(tj.Error, match="bernoulli: a probability"):
            draw(tj.tensor([0.5] * 20 + [chance], device=device)).tolist()
