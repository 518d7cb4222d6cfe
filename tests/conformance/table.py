"""Every op, as code that runs with `t` as either library and x, y, z, u, v, w as its operands.

Each word of the second column is an operand's shape. A letter is a size that varies, a digit one
that does not, and `.` is 0-d. The dtype and the values vary too, unless the word ends in one of:

    ?   bool                    <b   int64 indices below b
    +   positive values         !b   the same, all different

`{one;two}` in either column makes a row for each choice.
"""

import itertools
import re

from rows import Row


def _choices(text):
    parts = re.split(r"\{(.*?)\}", text, flags=re.DOTALL)
    options = [re.split(r";\s*", part) if i % 2 else [part] for i, part in enumerate(parts)]
    return ["".join(choice) for choice in itertools.product(*options)]


def rows(*lines, **marks):
    return [
        Row(each_code, each_shapes, **marks)
        for code, shapes in lines
        for each_code in _choices(code)
        for each_shapes in _choices(shapes)
    ]


# fmt: off
UNARY = """{abs;acos;asin;atan;bitwise_not;ceil;cos;cosh;erf;erfc;exp;exp2;expm1;floor;log;log10;
    log1p;log2;logical_not;neg;reciprocal;relu;round;rsqrt;sigmoid;sign;sin;sinh;sqrt;square;tan;
    tanh;trunc;acosh;asinh;atanh;deg2rad;rad2deg;frac;sinc}"""
BINARY = """{add;atan2;bitwise_and;bitwise_or;bitwise_xor;div;eq;floor_divide;fmod;ge;gt;le;
    logical_and;logical_or;logical_xor;lt;mul;ne;pow;remainder;sub;
    bitwise_left_shift;bitwise_right_shift;hypot;true_divide}"""
REDUCTIONS = "{sum;mean;amax;amin;any;all;logsumexp;var;std}"

ROWS = rows(
    (f"t.{UNARY}(x)", "ab"),
    ("t.{isfinite;isinf;isnan;logsigmoid;silu;mish;hardsigmoid;hardswish;gelu}(x)", "ab"),
    ("t.{selu;relu6;softsign;hardtanh}(x)", "ab"),
    ("x.clamp(min=1).acosh()", "ab"),
    ("t.hardtanh(x, 1, 3)", "ab"),
    ("{x.hardshrink();x * t.numel(x);x * t.is_floating_point(x)}", "ab"),
    ("t.prelu(x, y)", "abc {b;1}"),
    ("{x << 2;x >> 1;3 << x}", "ab"),
    ("t.{leaky_relu;elu;celu;softplus;hardshrink;softshrink}(x{;, 0.5})", "ab"),
    ("t.gelu(x, approximate='tanh')", "ab"),
    ("t.softplus(x, beta=2, threshold=3)", "ab"),
    ("{-x;~x;abs(x);x.exp()}", "."),
    (f"t.{BINARY}(x, y)", "ab b"),
    ("t.{maximum;minimum}(x, y)", "ab b"),
    ("x {+;*;/;<} y", "{a1 1b;ab .;. ab;. .}"),
    ("x {+;-;*;/;//;%;**;<;==} {3;2.5}", "ab"),
    ("{3;2.5} {-;/;//;%;**;>=} x", "ab"),
    ("x {&;|;^;*} True", "ab"),
    ("x ** {0;1;2;-1;-2;0.5;-0.5}", "ab"),
    ("x {*;/;-} x.shape[1]", "ab"),
    ("x.div{;_}(y, rounding_mode={'floor';'trunc'})", "ab b"),
    ("t.isclose(x, y{;, 0.5, 0.25;, 0, 0, True})", "ab b"),
    ("t.isclose(x, x, equal_nan={False;True})", "ab"),
    ("t.broadcast_tensors(x, y)", "a1 b"),
    ("x.new_empty_strided(x.shape, (2, 2 * x.size(0) + 1)).copy_(x)", "ab"),
    ("t.where(z, x, y)", "ab b a1?"),
    ("t.where(y, {x, 0.5;1, x})", "ab b?"),
    ("t.clamp(x, {-1, 2;min=0.5;max=1;2, 1})", "ab"),
    ("t.clamp(x, y, z)", "ab b a1"),
    ("x.{clamp_min;clamp_max}{;_}(1)", "ab"),
    ("x.{float;double;half;bfloat16;bool}()", "ab"),
    ("x.to(y.dtype)", "ab+ ."),
    ("x.T.contiguous()", "34"),
    ("(x * 2).detach_() * x", "ab"),
    (f"x.{UNARY}_()", "ab"),
    (f"x.{BINARY}_(y)", "ab b"),
    ("t.{relu;silu;mish;hardsigmoid;hardswish;leaky_relu;elu}(x, inplace=True)", "ab"),
    ("t.{selu;relu6;celu;hardtanh}(x, inplace=True)", "ab"),
    ("x {+;-;*;/;//;%;**;&;|;^}= 2", "ab"),
    ("x.{clamp_(-1, 1);zero_();fill_(3);copy_(y)}", "ab b"),
    ("t.{add;div;lt;maximum}(x, y, out=z)", "ab b ab"),
    ("t.{exp(x, out=y);clamp(x, 0, out=y);where(x > 0, x, -x, out=y)}", "ab ab"),
    is_elementwise=True,
) + rows(
    ("t.{add;sub}(x, y, alpha=2)", "ab b"),
    ("x.lerp{;_}(y, {0.25;z})", "ab b a1"),

    ("t.{zeros;ones}(x.shape[1], 2, dtype=x.dtype, device=x.device)", "ab"),
    ("t.empty(x.shape, dtype=x.dtype, device=x.device).new_zeros(x.shape)", "ab"),
    ("t.full(x.shape, {3;2.5;True;x.shape[0]}, device=x.device)", "ab"),
    ("t.full((2, x.shape[0]), 7, dtype=x.dtype, device=x.device)", "ab"),
    ("t.arange({x.size(1);2, 2 + x.size(1), 3;x.size(1), 0, -2;0, 1, .3}, device=x.device)", "ab"),
    ("t.eye({x.size(1);*x.shape}, dtype=x.dtype, device=x.device)", "ab"),
    ("t.{zeros_like;ones_like;clone;detach}(x)", "ab"),
    ("t.full_like(x, 3{;, dtype=t.float64})", "ab"),
    ("x.new_{empty(x.shape[1:]).zero_();ones(2, x.size(0));full((x.size(1),), 3)}", "ab"),
    ("t.empty_like(x{;, memory_format=t.channels_last}).copy_(x)", "a2bc"),
    ("t.empty(x.shape, device=x.device, memory_format=t.channels_last_3d).fill_(2)", "a2b2c"),
    ("x.{contiguous;clone}(memory_format=t.channels_last) * 2", "a2bc"),
    ("x.contiguous().as_strided(x.shape[::-1], (1, x.size(1)))", "ab"),
    ("x.contiguous().as_strided((x.size(0) // 2, 2, 3), (4, 1, 2))", "a3"),
    ("(y := x.contiguous() * 1, y[:, 0].as_strided(y.shape[:1], (3,), 2).mul_(2))[0]", "a3"),
    ("x.contiguous().unfold({1, 3, 2;0, 1, 1;-1, x.size(1), 4})", "ab"),
    ("x.unfold(0, {0;1}, 1)", "."),
    ("x.new_empty(0).set_(x).mul_(2)", "ab"),

    ("x.reshape({-1;x.shape[1], -1;x.shape[0], 1, x.shape[1] * 2})", "ab2"),
    ("x.view(-1)", "ab"),
    ("x.flatten({;1;0, 1})", "abc"),
    ("x.{flatten();unsqueeze(0);squeeze(0);transpose(0, -1);t();expand(2, 3)}", "."),
    ("x.{permute(2, 0, 1);transpose(0, -1);mT;movedim(0, 2);unsqueeze(-2)}", "abc"),
    ("x.{T;t();unflatten(1, (2, 3))}", "a6"),
    ("x.{expand(2, -1, 4);squeeze(1)}", "a1"),
    ("x.{narrow(1, 1, x.shape[1] - 1);narrow(0, -2, 1);select(1, -1)}", "ab"),
    ("x[{1:;:-1;::2;-2:9;3:1;0;-1;None;..., 1:4:2;:, None, 0;True;:, x.shape[1] // 2:}]", "ab"),
    ("x.{split(2, 1);split([1, 4], -1);chunk(2, 1);chunk(4, 1);unbind(1)}", "a5"),
    ("t.cat([x, y], {1;-1})", "ab ac"),
    ("t.{cat;stack}([x, y, x])", "ab ab"),
    ("t.stack([x, y], -1)", "{ab ab;. .}"),
    ("t.gather(x, 1, y)", "ab ac<b"),
    ("t.index_select(x, {1;-1}, y)", "ab c<b"),
    ("t.embedding(y, x{;, padding_idx=-1;, 0, scale_grad_by_freq=True})", "bc a2<b"),
    ("t.embedding(y, x.detach(), max_norm=2)", "bc d<b"),
    ("t.embedding_bag(y, x, mode={'sum';'mean', padding_idx=1;'max'})", "4c a3<4"),
    ("t.embedding_bag(y, x, t.arange(4, device=x.device) // 2 * 3, mode={'mean';'max'})", "4c 7<4"),
    ("t.embedding_bag(y, x, mode='sum', per_sample_weights=z)", "4c a3<4 a3"),
    ("x[{y;y - 1, 1:;..., y;:, y, y;y, :, y;0, :, y;y[:, None], y;None, y}]", "bbb c<b"),
    ("x[{[0, 2];:, [[0], [-1]];[]}]", "34"),
    ("x.{flip(1);flip(0, -1);roll(2, 1);roll((1, -7), (0, 1));roll(3)}", "ab"),
    ("x.{repeat(2, 1, 3);tile((2,));repeat_interleave(2, 1);repeat_interleave(3)}", "ab"),
    ("x.{tril;triu}({;-1})", "dab"),
    ("x.scatter{;_}(1, y[None], {z;2})", "ac 1!c ac"),
    ("x.scatter{;_}(1, y, {z;2}, reduce={'add';'multiply'})", "ab ac<b ac"),
    ("x.scatter_add{;_}(0, y, z)", "ab cb<a cb"),
    ("x.scatter_reduce(1, y, z, {'sum';'prod';'mean';'amax';'amin'})", "ab ac<b ac"),
    ("x.scatter_reduce_(1, y, z, {'mean';'amax'}, include_self=False)", "ab ac<b ac"),
    ("x.index_copy{;_}(1, y, z)", "ac 2!c a2"),
    ("x.index_add{;_}(1, y, z{;, alpha=2})", "ab c<b ac"),
    ("x.index_fill{;_}(1, y, 3)", "ab c<b"),
    ("x.index_put{;_}((y,), z, accumulate=True)", "ab c<a b"),
    ("x.masked_fill{;_}(y, {2;z})", "ab b? ."),
    ("x[{0;:, 1:;..., ::2;None, -1;y;:, y;y, y;x > 0;[0, 1]}] = 3", "bb c<b"),
    ("x[{1;:, 0;1:;y}] {=;*=} z", "bb 2!b b"),
    ("{x[y.argmax()].add_(1);x[:, :y.amax()]}", "ab a<b"),
    ("x[0] = y", "ab 1b"),
    ("x[1:] = x[:-1].clone()", "ab"),
    ("t.one_hot(y, x.size(0))", "b ac<b"),

    (f"t.{REDUCTIONS}(x, {{-1;0, keepdim=True;(0, 2)}})", "abc"),
    ("t.{prod;argmax;argmin}(x, {-1;0, keepdim=True})", "abc"),
    ("x.{sum;mean;amax;amin;any;all;var;prod;argmax;argmin}()", "{ab;.}"),
    ("x.{sum;mean;prod}(1, dtype=t.float64)", "ab"),
    ("x.{max;min}({;1;0, keepdim=True})", "ab"),
    ("x.{max;min}(y)", "ab b"),
    ("{x.sum(axis=1, keepdims=True);t.cat([x, x], axis=1)}", "ab"),
    ("t.linalg.vector_norm(x, {2;1;0;3;-1;float('inf')}, 1)", "ab"),
    ("{x.norm();t.normalize(x)}", "ab"),
    ("x.{cumsum;cumprod}({0;-1;1, dtype=t.float64})", "ab"),
    ("x.topk({2;1, 0;x.size(1), largest=False})[0]", "ab"),
    ("(x * 64 + t.arange(x.size(1), device=x.device) / 64).topk(3)[1]", "ab+"),
    ("x.sort({;dim=0, descending=True, }stable=True)", "{ab;.}"),
    ("{t.msort(x);x.msort()}", "ab+"),
    ("x.argsort(dim=1, stable=True)", "abc"),
    ("x.detach().unique{;_consecutive}(return_inverse=True, return_counts=True)", "ab"),
    ("x.unique{(True, ;_consecutive(}True, True, dim=1)", "2c<3"),
    ("x.nonzero({;as_tuple=True})", "abc"),
    ("x.masked_select(y)", "ab b?"),
    ("x[{x > 0;y;:, z;y, 1:}]", "ab a? b?"),
    ("x[y] = x[y] * 2", "ab ab?"),
    ("x.var(1, {correction=2;correction=0.5;unbiased=False})", "ab"),

    ("x @ y", "{ab bc;b bc;ab b;b b;dab bc;2ab 2bc;d1ab 2bc}"),
    ("t.{dot;vdot}(x, y)", "b b"),
    ("t.count_nonzero(x * (x > 0){;, 1;, (0, -1)})", "abc"),
    ("t.mm(x, y)", "ab bc"),
    ("t.bmm(x, y)", "dab dbc"),
    ("t.outer(x, y)", "a b"),
    ("t.addmm(x, y, z{;, beta=0, alpha=2})", "c ab bc"),
    ("t.baddbmm(x, y, z, beta=2)", "a1 dab dbc"),
    ("t.einsum('{dab,dcb->dac;...b,...cb->...c;dab,ecf}', x, y)", "aab aab"),
    ("t.einsum('{ii->i;ii;ij->j}', x)", "bb"),
    ("t.pdist(x{;, 0;, 1;, 3;, float('inf')})", "ca"),  # with no rows, PyTorch's gradient crashes
    ("t.cdist(x, y, {2;0.5}, 'donot_use_mm_for_euclid_dist')", "a1bd 2cd"),
    ("t.linalg.eigvalsh(x.detach(), 'U')", "abb+"),
    ("t.linalg.eigh(x.detach())[1].abs()", "a33+"),
    ("t.linalg.lstsq(x.detach(), y.detach(), driver='gelsd')[0]", "2bd+ {2bc+;2b+}"),
    ("t.linear(x, y)", "{ab cb;b cb}"),
    ("t.linear(x, y, z)", "dab cb c"),
    ("t.{softmax;log_softmax}(x, {0;-1;1, dtype=t.float64})", "ab"),
    ("t.layer_norm(x, x.shape[1:])", "abc"),
    ("t.layer_norm(x, y.shape, y, z, eps=0.1)", "ab b b"),
    ("t.rms_norm(x, y.shape{;, y, eps=0.1})", "ab b"),
    ("t.group_norm(x, 2{;, y, z})", "a6b 6 6"),
    ("t.batch_norm(x, y.detach(), z.detach(), u, v{;, training=True})", "a4b 4 4+ 4 4"),
    ("t.instance_norm(x{;, y.detach(), z.detach(), u, v})", "a4b 4 4+ 4 4"),
    ("t.scaled_dot_product_attention(x, y, z, enable_gqa=True)", "a4bd a2cd a2cd"),
    ("t.scaled_dot_product_attention(x, y, z{;, is_causal=True;, scale=0.5})", "2abd 2acd 2acd"),
    ("t.scaled_dot_product_attention(x, y, z, u)", "2abd 2acd 2acd {bc;bc?}"),
    ("t.cross_entropy(x, y{;, reduction='none';, ignore_index=1;, label_smoothing=0.1})", "ac a<c"),
    ("t.cross_entropy(x, y, z.detach(), reduction={'mean';'sum'})", "acb ab<c c+"),
    ("t.cross_entropy(x, y)", "ac ac+"),
    ("t.nll_loss(x, y{;, z.detach(), ignore_index=1})", "ac a<c c+"),
    ("t.mse_loss(x, y{;, reduction='none'})", "ab ab"),

    ("t.conv1d(x, y{;, z, 2, 1;, padding='same', dilation=2})", "a4b 643 6"),
    ("t.conv2d(x, y{, z, padding=1;, stride=(2, 1), padding='valid'})", "a3bc 4332 4"),
    ("t.conv2d(x, y, z, padding=2, dilation=2, groups=2)", "4bc 6233 6"),
    ("t.conv3d(x, y, padding=1)", "a2bc3 32222"),
    ("t.conv_transpose1d(x, y, z, 2, 1, 1)", "a4b 423 2"),
    ("t.conv_transpose2d(x, y, stride=2, groups=2, dilation=(1, 2))", "a4bc 4232"),
    ("t.conv_transpose3d(x, y)", "a2b22 23222"),
    ("t.max_pool1d(x, 2{;, 1, dilation=2, return_indices=True})", "a2b"),
    ("t.max_pool2d(x, 3, 2, 1{;, ceil_mode=True, return_indices=True})", "a2bc"),
    ("t.max_pool3d(x, (2, 1, 2){;, return_indices=True})", "2bc4"),
    ("t.avg_pool1d(x, 3, 2, 1, count_include_pad=False)", "a2b"),
    ("t.avg_pool2d(x, 2{;, 1, 1, True, divisor_override=3})", "a2bc"),
    ("t.avg_pool3d(x, 2, ceil_mode=True)", "2bc4"),
    ("t.adaptive_{avg;max}_pool1d(x, 3)", "a2b"),
    ("t.adaptive_{avg;max}_pool2d(x, {1;(4, None)})", "a2bc"),
    ("t.adaptive_{avg;max}_pool3d(x, 2)", "2bc3"),
    ("t.adaptive_max_pool{1d(x[0, 0];2d(x[0];3d(x}, 2, return_indices=True)", "22bc"),
    ("t.unfold(x, {2;(3, 2), 2, (2, 1), (1, 3)})", "{a2bc;2bc}"),
    ("t.pad(x, (1, 2, 0, -1){;, value=2})", "abc"),
    ("t.pad(x, (2, 1), {'reflect';'replicate';'circular'})", "a2b"),
    ("t.interpolate(x, (4, 9), mode={'nearest';'nearest-exact';'bilinear';'area'})", "a2bc"),
    ("t.interpolate(x, scale_factor={2;1.5, mode='bicubic'})", "a2bc"),
    ("t.interpolate(x, 7, mode='linear', align_corners=True)", "a2b"),

    ("(t.round(x, decimals=1), (x * 9).round_(decimals=-1), t.fix(x).arctan())", "ab"),

    # test_sparse.py has the rules for shapes, and sparse inputs and outputs.
    ("t.sparse_coo_tensor(y, x{;, (y.size(0) + 4, 3, x.size(1))}).to_dense()", "cb 2c<3"),
    ("t.sparse_coo_tensor(y, x, (3, 3)).coalesce().{indices;values}()", "c 2c<3"),
    ("x.to_sparse(1).{_indices;_values}()", "ab"),
    ("t.sparse_coo_tensor(z, x, (3, 3)) @ y", "c 3b 2c<3"),

    # test_complex.py has complex operands.
    ("t.view_as_real(t.sgn(t.{complex;polar}(x.double(), x.double() + 1)).conj() * 2)", "ab+"),
    ("t.view_as_complex(x.double().clone().contiguous() * 2).{real;imag;angle()} * 1", "a2+"),
    ("t.angle(x)", "ab"),
    ("t.view_as_real(t.fft.{fft(x.T.float(), 6, 0);ifft(x.float(), 4, 1, 'ortho')} * 1)", "3b+"),
    ("t.view_as_real(t.fft.rfft(x.float(), {7;8, norm='forward'})) * 1", "3b+"),
    ("t.fft.irfft(t.view_as_complex(x.float().clone().contiguous()), {None, 1;5, 1})", "342+"),
    ("t.{hann;hamming;blackman;bartlett}_window(x.shape[0]{;, False}, device=x.device)", "b"),

    # The two libraries draw different numbers: test_python_random.py looks at those.
    ("t.{rand;randn}(x.shape, dtype=x.dtype, device=x.device).abs() < 9", "ab"),
    ("t.{rand_like(x);randn_like(x);randint_like(x, 1)}.clamp(0, 0)", "ab"),
    ("t.randint({1;3, 4}, x.shape, device=x.device)", "ab"),
    ("t.randperm(x.size(1), device=x.device).sort()[0]", "ab"),
    ("t.bernoulli((x > 0).to(x.dtype))", "ab"),
    ("t.dropout(x, {0;1;0.5, training=False})", "ab"),
) + rows(
    ("x.squeeze({;0;(0, 1)})", "a1b"),
    ("x.{split(2, 1);chunk(3, 1);unbind()}", "ab"),
    ("t.one_hot(x)", "a<b"),
    ("x.as_strided((2, 3), (1, 2){;, 1})", "34"),
    guards=True,
)

# Calls that both libraries must refuse.
REFUSED = rows(
    ("x + y", "ab a"),
    ("x @ y", "{ab ab;. .;2ab 3bc}"),
    ("t.{sum;softmax;squeeze;argmax;cat}(x, 2)", "ab"),
    ("x.{sum((0, 0));permute(0, 0);permute(0);reshape(4, -1);reshape(-1, -1);expand(2, 5)}", "ab"),
    ("x.{narrow(0, 2, 2);select(0, 3);split([1, 1]);split(0);chunk(0);flatten(1, 0)}", "ab"),
    ("x[{3;-4;0, 0, 0;::-1;::0;0.5}]", "ab"),
    ("x.as_strided({(4, 4), (5, 1);(2,), (-1,);(2,), (1, 1);(2,), (1,), 14;(2,), (1,), -1})", "ab"),
    ("x.{T.view(-1);contiguous(memory_format=t.channels_last);new_ones(1).set_(x.long())}", "ab"),
    ("x.{amax();argmin(0);reshape(0, -1)}", "0b"),
    ("{x.unfold(1, 6, 1);x.unfold(1, 2, 0);x.unfold(2, 1, 1);t.unfold(x, 1)}", "ab"),
    ("x.scatter(1, y, x, reduce='mean')", "ab ab<b"),
    ("t.cat([x, y])", "{ab ac;. .;ab b}"),
    ("t.index_select(x, 0, y + 3)", "ab c<a"),
    ("t.embedding(y - 9, x)", "ab c<a"),
    ("t.{pdist(x, -1);pdist(x[0]);cdist(x, x.T);cdist(x, x[0])}", "ab"),
    ("x.long() % 0", "ab"),
    ("t.{clamp(x);where(x, x, x);gelu(x, approximate='fast');layer_norm(x, (4,))}", "ab"),
    ("t.{zeros(-1);arange(0, 5, 0);arange(0, 5, -1);full((2,), 300, dtype=t.uint8)}", "."),
    ("x.char().{fill_(128);masked_fill(x > 0, float('nan'));new_full((1,), -129)}", "ab"),
    ("x.char().{index_fill;scatter}{;_}(0, y, 300)", "a b<a"),
    ("t.{sum(x, dimension=0);exp();sum(x, axis=0, dim=0)}", "ab"),
    ("t.cross_entropy(x, y{ + 9;, reduction='most'})", "ac a<c"),
)
# fmt: on
