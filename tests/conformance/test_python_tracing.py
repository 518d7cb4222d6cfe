"""trace, jit and their errors, as a Python user meets them."""

import collections
import gc
import math
import threading
import warnings
import weakref

import numpy as np
import pytest
import torch
import tracejit as tj


@pytest.fixture
def make(device):
    return lambda *values, **keywords: tj.tensor(values, device=device, **keywords)


def test_one_function_runs_with_either_module(device):
    def model(t, x):
        return t.softmax(x * 2, -1)

    traced = tj.trace(lambda x: model(tj, x), tj.ones(2, 3, device=device))
    x = torch.arange(40.0).reshape(5, 8).sin()
    result = traced(tj.from_dlpack(x).to(device))
    torch.testing.assert_close(torch.from_dlpack(result.cpu()), model(torch, x))


def test_nested_arguments_and_results_keep_their_structure(make):
    Pair = collections.namedtuple("Pair", "low high")

    def model(weights, x, *, shift):
        y = x * weights["scale"][0] + shift
        return {"pair": Pair(y.amin(), y.amax()), "rows": x.shape[0] * 2, "tag": [None, "a"]}

    traced = tj.trace(model, {"scale": [make(1.0)]}, make(1.0, 2.0), shift=make(0.0))
    result = traced({"scale": [make(2.0)]}, shift=make(1.0), x=make(1.0, 2.0, 3.0))
    assert (result["pair"].low.item(), result["pair"].high.item()) == (3, 7)
    assert (result["rows"], result["tag"]) == (6, [None, "a"])
    assert traced.input_names == ["weights.scale.0", "x", "shift"]


@pytest.mark.parametrize("other", [(3,), (2.0,), (True,), (), (2, 2)])
def test_other_arguments_are_guarded_constants(make, other):
    traced = tj.trace(lambda x, factor: x * factor, make(1), 2)
    assert traced(make(4), 2).tolist() == [8]
    with pytest.raises(tj.GuardError, match=r"must be \(tensor, 2\)"):
        traced(make(4), *other)


def test_what_a_replay_could_not_check_or_repeat_is_refused(make):
    with pytest.raises(tj.Error, match="set is not hashable"):
        tj.trace(lambda x, flags: x, make(1), {1})
    with pytest.raises(tj.Error, match="changed a list or dict"):
        tj.trace(lambda state: state.update(h=state["h"] + 1), {"h": make(1)})


def test_size_arithmetic_adds_no_guard(make):
    def sizes(x):
        n = x.shape[0]
        return (
            1 + n,
            2 - n,
            n * n,
            n // 2,
            -n % 4,
            n**2,
            abs(2 - n),
            np.int64(2) * n,
            tj.sym_min(n, 4),
        )

    assert tj.trace(sizes, make(1, 2, 3))(make(*range(7))) == (8, -5, 49, 3, 1, 49, 5, 14, 4)


@pytest.mark.parametrize(
    ("question", "same", "different"),
    [
        (lambda n: n > 2, 9, 2),
        (lambda n: 3 <= n, 9, 2),  # noqa: SIM300
        (lambda n: n != 1, 9, 1),
        (bool, 9, 0),
        (math.sqrt, 3, 4),
        (lambda n: n / 2, 3, 2),
        (lambda n: n * 0.5, 3, 2),
        (lambda n: len(range(n)), 3, 4),
    ],
)
def test_a_question_about_a_size_becomes_a_guard(make, question, same, different):
    traced = tj.trace(lambda x: question(x.shape[0]), make(1.0, 2.0, 3.0))
    assert traced(make(*[1.0] * same)) == question(same)
    with pytest.raises(tj.GuardError, match="input x"):
        traced(make(*[1.0] * different))


def test_an_integer_input_serves_as_a_position(make):
    traced = tj.trace(lambda x, at: (x[at], x[:at]), make(5, 6, 7), tj.tensor(1))
    element, start = traced(make(5, 6, 7, 8), tj.tensor(3))
    assert (element.item(), start.tolist()) == (8, [5, 6, 7])


@pytest.mark.parametrize("kind", [ValueError, KeyboardInterrupt])
@pytest.mark.parametrize("run", [tj.trace, lambda f, x: tj.jit(f)(x)])
def test_an_exception_comes_out_intact(make, kind, run):
    raised = kind("mine")

    def model(x):
        raise raised

    with pytest.raises(kind) as caught:
        run(model, make(1))
    assert caught.value is raised
    assert caught.traceback[-1].name == "model"
    assert (make(1) + 1).item() == 2


def test_an_op_fails_at_its_line_and_fails_the_trace_even_if_caught(make):
    def model(x):
        with pytest.raises(IndexError, match="select: index 5"):
            x[5]
        return x

    with pytest.raises(tj.Error, match="select: index 5"):
        tj.trace(model, make(1))


def test_a_traced_value_is_refused_after_its_trace(make):
    kept = []
    tj.trace(lambda x: kept.extend([x, x.shape[0]]), make(1))
    for value in kept:
        with pytest.raises(tj.Error, match="outside its trace"):
            value + 1


def test_warnings_point_at_the_users_line_and_may_be_errors(make):
    def model(x):
        return x + tj.tensor(1)

    with pytest.warns(UserWarning, match="is a constant") as caught:
        tj.trace(model, make(1))
    assert (caught[0].filename, caught[0].lineno) == (__file__, model.__code__.co_firstlineno + 1)
    with warnings.catch_warnings(action="error"), pytest.raises(UserWarning):
        tj.trace(model, make(1))


def test_grad_and_detach(make):
    traced = tj.trace(lambda x: tj.grad((x * x.detach()).sum(), [x]), make(1.0))
    (dx,) = traced(make(3.0, 4.0))
    assert dx.tolist() == [3, 4]
    with pytest.raises(tj.Error, match="trace"):
        tj.grad(make(1.0).sum(), [make(1.0)])


def test_jit_traces_again_only_when_a_guard_fails(make):
    calls = []

    @tj.jit
    def model(x, factor=2):
        calls.append(1)
        return (x * factor, x) if x.shape[0] > 1 else -x

    assert model(make(1, 2))[0].tolist() == [2, 4]
    assert model(make(1, 2, 3))[0].tolist() == [2, 4, 6]
    assert model(make(5)).tolist() == [-5]
    assert model(make(1, 1))[0].tolist() == [2, 2]
    assert len(calls) == 2
    assert model(make(1, 1), factor=3)[0].tolist() == [3, 3]
    assert len(calls) == model.trace_count == 3


def test_jit_decorates_methods_and_nests(make):
    class Layer:
        def __init__(self, weight):
            self.weight = weight

        @tj.jit
        def __call__(self, x):
            return x * self.weight

    first, second = Layer(make(2)), Layer(make(3))
    negate = tj.trace(tj.neg, make(1))
    assert (first(make(1)).item(), second(make(1)).item()) == (2, 3)
    assert tj.jit(lambda x: negate(second(first(x))))(make(1, 2)).tolist() == [-6, -12]


def test_threads_share_a_jit_function(make):
    model, results = tj.jit(lambda x: 2 * x + 1), {}

    def work(n):
        results[n] = [model(make(n)).item() for _ in range(50)]

    threads = [threading.Thread(target=work, args=(n,)) for n in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == {n: [2 * n + 1] * 50 for n in range(4)}
    assert model.trace_count == 1


def test_save_and_load(make, tmp_path):
    weight = make(2.0, 3.0)
    tj.trace(lambda x, y: {"total": x * weight + y}, weight, weight).save(tmp_path / "m.tj")
    loaded = tj.load(tmp_path / "m.tj")
    assert (loaded.input_names, loaded.output_names) == (["x", "y"], ["total"])
    assert loaded(make(1.0, 2.0), y=make(1.0, 1.0)).tolist() == [3, 7]
    with pytest.raises(tj.Error, match=r"missing\.tj"):
        tj.load(tmp_path / "missing.tj")


def test_compile_options_listings_and_libraries(make, device, tmp_path):
    def model(x):
        tj.name(x.shape[0], "batch")
        return x.exp() - 1

    traced = tj.trace(model, tj.empty(2, device="meta"))
    program = traced.compile(device=device, pin={"batch": 3})
    out = make(1.0, 1.0, 1.0)
    program.run_into([make(0.0, 0.0, 0.0)], [out])
    assert out.tolist() == [0, 0, 0]
    with pytest.raises(tj.GuardError, match="batch"):
        program(make(0.0))
    assert program.kernel_count == 1
    assert "exp" in program.profile(out, repeats=2)[0].ops
    assert all(
        "exp" in text
        for text in (str(traced), traced.dot(), program.text("kernels"), program.dot())
    )
    traced.compile_library(tmp_path, "model", device="cpu", threads=1)
    assert "model_run(int64_t batch, const float *x" in (tmp_path / "model.h").read_text()


@pytest.mark.parametrize("prepare", [tj.trace, lambda model, x: tj.jit(model)])
@pytest.mark.filterwarnings("ignore:from_blob")
def test_a_trace_keeps_its_captures_exactly_as_long_as_it_lives(prepare):
    arrays = [np.full(2, 3.0)]
    watch = weakref.ref(arrays[0])
    x = tj.ones(2)
    traced = prepare(lambda x: x * arrays.pop(), x)
    assert traced(x).tolist() == traced(x).tolist() == [3, 3]
    assert watch() is not None
    del traced
    gc.collect()
    assert watch() is None


def test_freezing_keeps_the_values_of_the_time_of_compiling(make):
    weight = make(1.0, 2.0)

    @tj.jit(freeze=True)
    def jitted(x):
        return x * weight + weight.sum()

    x = make(10.0, 100.0)
    traced = tj.trace(lambda x: x * weight + weight.sum(), x)
    frozen = traced.compile(freeze=True)
    assert jitted(x).tolist() == [13, 203]
    weight.zero_()
    assert frozen(x).tolist() == jitted(x).tolist() == [13, 203]
    assert traced(x).tolist() == [0, 0]
