"""The function reference is current and complete, and the Python page's example runs."""

import re
import subprocess
import sys
from pathlib import Path

import tracejit as tj

ROOT = Path(__file__).parents[2]


def test_the_reference_is_current():
    fresh = subprocess.check_output([sys.executable, ROOT / "scripts" / "op_reference.py"])
    is_current = fresh == (ROOT / "docs" / "ops.md").read_bytes()
    assert is_current, "run `make docs`"


def test_the_reference_has_every_function_that_the_library_exports():
    library = Path(tj.__file__).with_name("libtracejit.so")
    symbols = subprocess.check_output(["nm", "--dynamic", "--defined-only", library], text=True)
    exported = set(re.findall(r" T tj_(\w+)", symbols))

    documented = set()
    reference = (ROOT / "docs" / "ops.md").read_text()
    for names, forms in re.findall(r"^\| (.*?) \| `\(.*?` \| (.*?) \|", reference, re.MULTILINE):
        suffixes = ["", *re.findall(r"`(\w+)`", forms)]
        documented |= {name + suffix for name in re.findall(r"\w+", names) for suffix in suffixes}
    assert "add_out" in exported
    assert documented == exported


def test_the_python_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (example,) = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text(), re.DOTALL
    )
    names = {}
    exec(example, names)
    assert names["y"].shape == (1000, 4)
    assert names["losses"][-1] < names["losses"][0] / 10
