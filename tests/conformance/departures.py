"""Where TraceJIT departs from PyTorch on purpose, and why. Any other difference fails a test.

Each entry is a reason and a pattern. The pattern is searched for in a line that describes the
difference: `CODE | SHAPES | KIND [MODE DTYPES LAYOUT VALUES SIZES] DETAIL`.
"""

import re

import torch

IS_OLDER_PYTORCH = torch.__version__ < "2.16"

# fmt: off
DEPARTURES = {
    "A bool counts as 0 or 1 where PyTorch has no kernel for it and the meaning is clear.":
        r"accepts .*(Boolean inputs|with a bool tensor|does not support bool|not support bool)",
    "Float operands of a loss, of einsum and of `out` are converted where PyTorch wants one dtype.":
        r"(entropy|nll_loss|einsum|out=y).* accepts .*(xpected scalar type|Found dtype|out type)",
    "Convolution, dropout, and interpolation that mixes elements take floats alone.":
        r"(conv|dropout|interpolate).* refuses .*needs a float dtype",
    "Pooling has one rule for windows and empty inputs, where PyTorch's vary with the rank.":
        r"avg_pool3d.* accepts .*smaller than kernel|adaptive_avg_pool2d\(x, 1\).* no columns",
    "A transposed convolution pads its input with zeros, which an infinite weight turns to NaN.":
        r"conv_transpose.* values .*special.* nan for",
    "The weight of rms_norm has the input's dtype or float32, like that of every other norm.":
        r"rms_norm.* refuses .*the weight must be",
    "A tensor's value is not looked at, so one that overflows its destination wraps.":
        r"masked_fill_?\(y, z\).* accepts .*without overflow",
    "An index is checked when an element is moved, which an empty result never does.":
        r"\[.*y.* accepts .*no columns\].*out of bounds for dimension with size 0",
    "index_add refuses a bad index into an empty tensor, which PyTorch does not look at.":
        r"index_add.* refuses .*no columns",
    "An empty input gives an empty result where PyTorch happens to refuse one.":
        r"(norm|pool|conv|pad|interpolate).* accepts .*no (rows|columns)\]",
    "Any write to a tensor whose elements overlap is refused. PyTorch lets some through.":
        r"refuses \[\w+ \w+ repeated .*elements overlap",
    "A traced view is judged by the example's strides and sizes, not by those of each replay.":
        r"^x\.view.* refuses \[replayed .*strides cannot",
    "A trace has no storage, so there as_strided cannot read the gaps between an input's elements.":
        r"^x\.as_strided.* refuses \[replayed \w+ (stepped|repeated) .*without gaps",
    "A traced contiguous gives a copy, since one trace serves any strides.":
        r"contiguous\(\).* aliases \[replayed",
    "coalesce copies even a single entry, so that a trace needs no guard on their number.":
        r"coalesce.* aliases .*ones",
    "softsign converts integers first. In PyTorch, 1 + |x| wraps.":
        r"softsign.* values \[\w+ u?int.*(extreme|special)",
    "x[True] is a view, and einsum never is.":
        r"^(x\[True\]|t\.einsum).* aliases ",
    "The sign of a zero here varies in PyTorch with the vector width and the dtype.":
        r"(maximum|minimum|clamp|elu|softshrink).* zeros ",
    "PyTorch's vector code gives NaN for a remainder whose quotient overflows. Ours is exact.":
        r"(fmod|remainder|%).* values .*extreme.* for nan",
    "PyTorch folds the weight into the scale, which turns an infinite one into NaN.":
        r"_norm.* values .*special",
    "A score that is masked out is ignored, even if it is NaN or infinite.":
        r"attention.*(is_causal|bc\?).* values .*special.* for nan",
    "What is written over an input by a logical op or a comparison has no gradient.":
        r"(logical_\w+_\(|lt\(.*out=).* values \[gradient",
    "The first of equal elements wins topk. PyTorch leaves the order open.":
        r"topk.* values \[gradient .*ties",
    "Elements that include_self=False leaves out do not share the gradient of a tie.":
        r"include_self=False.* values \[gradient .*ties",
    "A NaN wins the maximum of a bag. In PyTorch it does so only if it comes first.":
        r"embedding_bag.*'max'.* values .*special.* nan for",
    "A power of 0.5 is a square root in every dtype. PyTorch leaves out float16.":
        r"\*\* -?0\.5.*\[\w+ float16 .*extreme",
    "A narrow quotient is truncated before it is rounded, as one op rounds once.":
        r"'trunc'.* values \[\w+ b?float16 ",
    "A float beyond an integer's range saturates. PyTorch leaves the result undefined.":
        r"copy_.* values \[\w+ u?int\d+ b?float\d+ .*extreme",
    "A variance with no degrees of freedom is NaN, and so is its gradient.":
        r"var\(1, correction=2.* values \[gradient .*ones",
    "hypot has a gradient of 0 at the origin, as abs has, where PyTorch gives NaN.":
        r"hypot.* values \[gradient .*ties.* for nan",
    "cuDNN skips a convolution's padding, where PyTorch on the CPU multiplies it by a weight.":
        r"conv.d.*padding.* values .*special.* for nan",
}

# What PyTorch 2.11, which many GPU machines have, does differently from the pinned release.
IN_OLDER_PYTORCH = {
    "An input on a bound of clamp gets the whole gradient.":
        r"clamp.* values \[gradient .*ties",
    "hardtanh refuses an unsigned dtype.":
        r"hardtanh.* accepts .*unsigned type",
    "softshrink keeps the sign of a zero.":
        r"softshrink.* zeros ",
    "An empty group gives its weight a NaN gradient.":
        r"group_norm.* values \[gradient .*no columns.* for nan",
    "cumprod's gradient fails at a zero if the dtype changes.":
        r"cumprod.* accepts .*masked_scatter",
    "An index is checked even if no element is moved.":
        r"= 3.* accepts .*out of bounds for dimension with size 0",
}
# fmt: on

if IS_OLDER_PYTORCH:
    DEPARTURES |= IN_OLDER_PYTORCH


def is_deliberate(description):
    return any(re.search(pattern, description) for pattern in DEPARTURES.values())
