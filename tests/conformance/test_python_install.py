"""The package builds from a git URL into a wheel, which works away from the checkout."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

SCRIPT = """
import importlib.metadata, pathlib, tracejit as tj
package = pathlib.Path(tj.__file__).parent
assert package.parent == pathlib.Path.cwd() and (package / "py.typed").exists()
assert importlib.metadata.version("tracejit") == tj.__version__
print(tj.jit(lambda x: x * 2)(tj.arange(3)).numpy())
"""


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", *arguments, "--quiet", "--no-deps"], check=True)


def test_install_from_git(tmp_path, device):
    if device != "cpu":
        pytest.skip("does not depend on the device")
    unoptimised = "--config-settings=cmake.build-type=None"
    pip("wheel", f"git+{ROOT.as_uri()}", unoptimised, "--no-build-isolation", "-w", tmp_path)
    (wheel,) = tmp_path.glob("tracejit-*-py3-none-linux_*.whl")
    pip("install", wheel, "--target", tmp_path / "site")
    output = subprocess.check_output([sys.executable, "-E", "-c", SCRIPT], cwd=tmp_path / "site")
    assert output == b"[0 2 4]\n"
