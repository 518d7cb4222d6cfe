"""Exports every row of table.py, and some models. Each file must pass ONNX's checker, and give
PyTorch's results under ONNX Runtime at sizes that it was not traced at."""

import re
import subprocess
import warnings
import zlib
from dataclasses import replace
from functools import partial

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
import tracejit as tj
from compare import TOLERANCES, Outcome, Report, difference, our_outcome, torch_outcome
from operands import DTYPES, SIZES, Trial
from rows import TORCH
from table import ROWS
from test_ops import expected, gradients

WITHOUT_EXPORT = r"pdist|cdist|\beigh|eigvalsh|lstsq"


class Exported:
    """A trace as ONNX Runtime runs it."""

    def __init__(self, traced, folder):
        self.path = folder / "model.onnx"
        with warnings.catch_warnings(record=True, action="always") as caught:
            traced.save(self.path)
        self.warnings = "\n".join(str(each.message) for each in caught)
        onnx.checker.check_model(self.path, full_check=True)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        self.session = onnxruntime.InferenceSession(self.path, options)
        self.input_names = traced.input_names

    def __call__(self, *inputs, **state):
        names = [each.name for each in self.session.get_outputs()]
        feeds = dict(zip(self.input_names, inputs, strict=True)) | state
        return dict(zip(names, self.session.run(None, feeds), strict=True))


def without_bfloat16(run, operands):
    """NumPy lacks it, so the model takes and gives float32 in its place."""
    is_narrow = [each.stored.dtype == torch.bfloat16 for each in operands]

    def model(t, *inputs):
        own = [x.bfloat16() if narrow else x for x, narrow in zip(inputs, is_narrow, strict=True)]
        return [y.float() if y.dtype == t.bfloat16 else y for y in run(t, *own)]

    return model


def numpy_inputs(operands):
    tensors = [each.for_torch() for each in operands]
    return [(x.float() if x.dtype == torch.bfloat16 else x).numpy().copy() for x in tensors]


def runtime_outcome(model, inputs):
    try:
        outputs = model(*inputs)
    except Exception as error:
        return Outcome(inputs, error=error)
    outputs.pop("state_updated", None)
    assert outputs.pop("guards_hold", True)
    named = zip(model.input_names, inputs, strict=True)
    after = [tj.from_numpy(outputs.pop(f"{name}_updated", x)) for name, x in named]
    return Outcome(after, list(map(tj.from_numpy, outputs.values())))


def slack_for(model, trial):
    if trial.dtype == "bfloat16":
        return TOLERANCES[torch.bfloat16] / TOLERANCES[torch.float32]
    is_narrowed = "is computed in float32" in model.warnings
    return TOLERANCES[torch.float32] / TOLERANCES[torch.float64] if is_narrowed else 1


def check_row(report, mode, run, trial, kinds, folder):
    row = report.row
    operands = row.operands(trial)
    run = without_bfloat16(run, operands)
    examples = list(map(tj.from_numpy, numpy_inputs(operands)))
    traced = our_outcome(lambda *inputs: tj.trace(partial(run, tj), *inputs), examples)
    if traced.error:
        return
    if "view_as_" in row.code:
        with pytest.raises(tj.Error, match=r"complex.* cannot be exported"):
            Exported(traced.results, folder)
        return
    model = Exported(traced.results, folder)
    loose = replace(row, is_elementwise=False, slack=row.slack * slack_for(model, trial))
    others = [replace(trial, sizes=sizes) for sizes in SIZES]
    others += [replace(trial, sizes="wide", values=values) for values in kinds]
    for each in [trial] if row.guards else others:
        inputs = numpy_inputs(row.operands(each))
        theirs = torch_outcome(partial(run, TORCH), [torch.from_numpy(x.copy()) for x in inputs])
        if not theirs.error:
            theirs.results = [y.detach().clone() for y in theirs.results]
            report.add(mode, each, difference(loose, runtime_outcome(model, inputs), theirs))


def has_export(row):
    return not re.search(WITHOUT_EXPORT, row.code)


@pytest.mark.parametrize("row", [row for row in ROWS if not has_export(row)], ids=str)
def test_an_op_that_onnx_lacks_is_refused_by_name(row, tmp_path):
    examples = [each.for_tracejit("cpu") for each in row.operands(Trial())]
    with pytest.raises(tj.Error, match=rf"({WITHOUT_EXPORT}).* cannot be exported"):
        tj.trace(partial(row.run, tj), *examples).save(tmp_path / "model.onnx")


@pytest.mark.parametrize("row", [row for row in ROWS if has_export(row)], ids=str)
def test_row(row, full, tmp_path):
    """A sample takes the commonest dtype, and either one more or the gradient."""
    report = Report(row)
    choice = zlib.crc32(str(row).encode())
    dtypes = [each for each in DTYPES if not expected(row, Trial(each)).error]
    has_gradient = (full or choice % 2) and not expected(
        row, Trial(), partial(gradients, row)
    ).error
    if not full and len(dtypes) > 1:
        other = dtypes[1 + choice // 2 % (len(dtypes) - 1)]
        dtypes = dtypes[:1] if has_gradient else [dtypes[0], other]
    if "prod(" in row.code and "cumprod" not in row.code:
        # ONNX Runtime multiplies integers in float64, so that their products do not wrap.
        dtypes = [each for each in dtypes if "int" not in each]
    for dtype in dtypes:
        check_row(report, "replayed", row.run, Trial(dtype), ("ties", "special"), tmp_path)
    if has_gradient:
        check_row(report, "gradient", partial(gradients, row), Trial(), (), tmp_path)
    report.check()


def block(t, weights, ids):
    table, places, qkv, head = weights
    batch, length = ids.shape
    x = t.layer_norm(t.embedding(ids, table) + places[:length], (16,))
    q, k, v = t.linear(x, qkv).reshape(batch, length, 3, 2, 8).permute(2, 0, 3, 1, 4).unbind()
    mixed = t.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2)
    return t.linear(t.gelu(x + mixed.detach()), head).softmax(-1)


def test_a_transformer_has_named_sizes_and_runs_at_others(tmp_path):
    torch.manual_seed(0)
    weights = [torch.randn(shape) for shape in [(50, 16), (32, 16), (48, 16), (50, 16)]]
    ours = list(map(tj.from_dlpack, weights))

    def model(ids):
        tj.name(ids.shape[0], "batch")
        tj.name(ids.shape[1], "length")
        return block(tj, ours, ids)

    exported = Exported(tj.trace(model, tj.zeros(2, 5, dtype=tj.int64)), tmp_path)
    assert exported.session.get_inputs()[0].shape == ["batch", "length"]
    assert exported.session.get_outputs()[0].shape == ["batch", "length", 50]
    assert "length" in exported.warnings
    # The table of embeddings is looked up, not repeated for each token.
    assert "GatherElements" not in {node.op_type for node in onnx.load(exported.path).graph.node}
    for shape in [(1, 1), (3, 32), (7, 9)]:
        ids = torch.randint(50, shape)
        (found,) = exported(ids.numpy()).values()
        np.testing.assert_allclose(found, block(TORCH, weights, ids), atol=1e-4)


def test_max_pooling_stays_one_op(tmp_path):
    exported = Exported(tj.trace(lambda x: tj.max_pool2d(x, 3, 2), tj.zeros(2, 3, 8, 9)), tmp_path)
    ops = {node.op_type for node in onnx.load(exported.path).graph.node}
    assert "MaxPool" in ops
    assert "Gather" not in ops


def test_state_is_carried_from_run_to_run(tmp_path):
    generator = tj.Generator().manual_seed(7)
    traced = tj.trace(lambda x: tj.rand_like(x, generator=generator), tj.zeros(3))
    exported = Exported(traced, tmp_path)
    assert "state_updated" in exported.warnings
    carried = {}
    for size in (1, 1000, 17):
        drawn, carried["state"] = exported(np.zeros(size, "float32"), **carried).values()
        np.testing.assert_array_equal(drawn, traced(tj.zeros(size)).numpy())


def test_a_value_guard_is_an_output(tmp_path):
    with warnings.catch_warnings(action="ignore"):
        traced = tj.trace(lambda x: -x if x.sum() < 0 else x, -tj.ones(2))
    exported = Exported(traced, tmp_path)
    assert "guards_hold" in exported.warnings
    assert exported(np.float32([1, -3, 1]))["guards_hold"]
    assert not exported(np.float32([1]))["guards_hold"]


def test_an_assertion_fails_the_run(tmp_path):
    traced = tj.trace(tj.bernoulli, tj.ones(2))
    exported = Exported(traced, tmp_path)
    assert exported(np.float32([0, 1, 1]))["output0"].tolist() == [0, 1, 1]
    with pytest.raises(Exception, match="out of data bounds"):
        exported(np.float32([0, 2]))


FRONT = """tracejit 1
input %x: float32[length]
input %counts: int64[2]
%sum = sum %counts dims=[0]
%total: [] = reshape %sum
%measured = measure %total as=kept example=1
%front: [kept] = slice %x dim=0 start=0
output %front
end
"""


def test_a_size_may_depend_on_data(tmp_path):
    (tmp_path / "front.tj").write_text(FRONT)
    exported = Exported(tj.load(tmp_path / "front.tj"), tmp_path)
    x = np.float32([4, 5, 6, 7])
    front, guards_hold = exported(x, np.int64([1, 2])).values()
    assert front.tolist() == [4, 5, 6]
    assert guards_hold
    assert not exported(x, np.int64([3, 2]))["guards_hold"]


def test_convert_writes_onnx(command, tmp_path):
    tj.trace(lambda x: x * 2 + 1, tj.zeros(3)).save(tmp_path / "model.tj")
    subprocess.run([command, "convert", "model.tj", "model.onnx"], cwd=tmp_path, check=True)
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    assert session.run(None, {"x": np.float32([1, 2])})[0].tolist() == [3, 5]
