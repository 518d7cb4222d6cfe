"""Trace a tensor model once and replay it, fused, at any size. Names are PyTorch's."""

import sys as _sys

from . import cuda as cuda
from . import fft as fft
from . import linalg as linalg
from . import safetensors as safetensors
from . import sparse as sparse
from ._activations import *
from ._complex import *
from ._convolution import *
from ._defaults import *
from ._distances import *
from ._dlpack import *
from ._dtypes import *
from ._elementwise import *
from ._embedding import *
from ._errors import *
from ._exchange import *
from ._factories import *
from ._formats import *
from ._indexing import *
from ._jit import *
from ._keywords import check_calls_of as _check_calls_of
from ._layers import *
from ._limits import *
from ._norms import *
from ._pooling import *
from ._program import *
from ._random import *
from ._rearrange import *
from ._reductions import *
from ._scatter import *
from ._sizes import *
from ._sorting import *
from ._sparse import *
from ._strides import *
from ._system import *
from ._system import VERSION as _VERSION
from ._tensor import *
from ._tracing import *
from ._views import *
from ._windows import *

__version__ = _VERSION

_module = _sys.modules[__name__]
_check_calls_of(_module, cuda, fft, linalg, safetensors, sparse)
_check_calls_of(_module.Generator, _module.Program, _module.Traced, *_module.Tensor.__mro__[:-1])
