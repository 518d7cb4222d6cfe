"""Where TraceJIT departs from PyTorch on purpose, and why. Any other difference fails a test.

Each entry is a reason and a pattern. The pattern is searched for in a line that describes the
difference: `CODE | SHAPES | KIND [MODE DTYPES LAYOUT VALUES SIZES] DETAIL`.
"""

import re

DEPARTURES = {}


def is_deliberate(description):
    return any(re.search(pattern, description) for pattern in DEPARTURES.values())
