"""Prints the cost of eager ops on 8x8 CPU tensors: from C, from Python, and in PyTorch.

python bench/eager.py BUILD_FOLDER
"""

import importlib
import json
import statistics
import subprocess
import sys
import timeit
from pathlib import Path
from typing import Any

CALLS = 200
BATCHES = 101

# By the names that eager.c prints.
STATEMENTS = {
    "add": "a + b",
    "add_number": "a + 2.5",
    "add_": "written.add_(b)",
    "relu": "library.relu(a)",
    "exp": "a.exp()",
    "sum": "a.sum(1)",
    "softmax": "a.softmax(1)",
    "matmul": "a @ b",
    "transpose": "a.transpose(0, 1)",
    "reshape": "a.reshape(-1)",
    "select": "a[3]",
    "cat": "library.cat([a, b])",
}


def microseconds(library: Any, statement: str) -> float:
    names = {name: library.ones(8, 8) for name in ("a", "b", "written")}
    timer = timeit.Timer(statement, globals={"library": library, **names})
    return statistics.median(timer.repeat(BATCHES, CALLS)) / CALLS * 1e6


def main() -> None:
    build = Path(sys.argv[1])
    lines = subprocess.check_output(build / "bench" / "tracejit_eager_bench").splitlines()
    from_c = {row["name"]: row["us"] for row in map(json.loads, lines)}
    sys.path.insert(0, str(build / "python"))
    libraries = [importlib.import_module(name) for name in ("tracejit", "torch")]
    print("| op | from C, µs | from Python, µs | PyTorch's µs |\n|---|--:|--:|--:|")
    for name, statement in STATEMENTS.items():
        times = [from_c[name], *(microseconds(library, statement) for library in libraries)]
        print(f"| `{statement.removeprefix('library.')}` |", *(f"{us:.2f} |" for us in times))


if __name__ == "__main__":
    main()
