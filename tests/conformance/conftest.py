"""Options and fixtures. The package and the command under test come from a CMake build folder."""

import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def pytest_addoption(parser):
    parser.addoption("--build", type=Path, default=ROOT / "build", help="the CMake build folder")
    parser.addoption("--device", default="cpu", help="where TraceJIT runs: cpu or cuda")
    parser.addoption("--full", action="store_true", help="every dtype and layout, not a sample")


def pytest_configure(config):
    sys.path.insert(0, str(config.getoption("build").resolve() / "python"))


def pytest_ignore_collect(collection_path, config):
    """Exporting and installing are the same whichever device there is."""
    is_for_any_device = collection_path.stem in {"test_onnx_export", "test_python_install"}
    return (is_for_any_device and config.getoption("device") != "cpu") or None


@pytest.fixture(scope="session")
def device(pytestconfig):
    return pytestconfig.getoption("device")


@pytest.fixture(scope="session")
def full(pytestconfig):
    return pytestconfig.getoption("full")


@pytest.fixture(scope="session")
def command(pytestconfig):
    """The path of the `tracejit` command."""
    return pytestconfig.getoption("build").resolve() / "cli" / "tracejit"
