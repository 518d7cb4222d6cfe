"""The functions, constants and structs that we declare by hand, against their makers' headers.

The headers are those of the CUDA toolkit and of NVIDIA's wheels, or of the folders in HEADER_PATH.
"""

import os
import re
import subprocess
import sysconfig
from pathlib import Path

import nvidia_names as names
import pytest
from conftest import ROOT

WHEELS = Path(sysconfig.get_path("purelib")) / "nvidia"
FOLDERS = {
    "toolkit": [Path("/usr/local/cuda/include"), Path("/usr/include")],
    "wheels": sorted(WHEELS.glob("*/include")),
}
if "HEADER_PATH" in os.environ:
    FOLDERS = {"given": [Path(each) for each in os.environ["HEADER_PATH"].split(":")]}

SOURCES = {
    "runtime/library/driver.c": ("cuda.h", names.DRIVER),
    "runtime/library/gemm.c": ("cublasLt.h", names.GEMM),
    "runtime/library/cudnn.c": ("cudnn.h", names.CUDNN),
    "runtime/library/convolution.c": ("cudnn.h", names.CONVOLUTION),
    "runtime/library/cufft.c": ("cufftXt.h", names.CUFFT),
    "runtime/library/cusolver.c": ("cusolverDn.h", names.CUSOLVER),
    "runtime/library/lapack.c": ("lapacke.h", {"COLUMN_MAJOR": "LAPACK_COL_MAJOR"}),
    "codegen/cuda/compile.c": ("nvrtc.h", {}),
}

# A CUdeviceptr is an integer, which is passed as a pointer is.
WITH_ADDRESSES = {
    "cuMemFree_v2": "int (*)(CUdeviceptr)",
    "cuMemcpyAsync": "int (*)(CUdeviceptr, CUdeviceptr, size_t, void *)",
}


def function_checks(source):
    """GCC warns of a cast between functions whose arguments are passed differently."""
    for symbol, slot in re.findall(r'\{"(\w+)", &([^}]+)\}', (ROOT / source).read_text()):
        kind = WITH_ADDRESSES.get(symbol, f"__typeof__({slot})")
        yield f"(void)({kind}){symbol};"
        # The header renames a function if the plain symbol has older arguments.
        yield f'EXPECT(__builtin_strcmp(EXPANDED({symbol}), "{symbol}") == 0);'


def program(source, header, constants):
    checks = [
        f"EXPECT((intptr_t)({ours}) == (intptr_t)({theirs}));" for ours, theirs in constants.items()
    ]
    return f"""
        #define CUDNN_CONVOLUTION THEIR_CONVOLUTION
        #include <{header}>
        #undef CUDNN_CONVOLUTION
        #include "{source}"
        #include <stdio.h>
        #define QUOTED(name) #name
        #define EXPANDED(name) QUOTED(name)
        #define EXPECT(condition) if (!(condition)) puts(#condition)
        int main(void) {{ {" ".join([*function_checks(source), *checks])} }}"""


@pytest.mark.parametrize("origin", FOLDERS)
@pytest.mark.parametrize("source", SOURCES)
def test_declarations_match_the_header(source, origin, tmp_path):
    header, constants = SOURCES[source]
    if not any((folder / header).exists() for folder in FOLDERS[origin]):
        pytest.skip(f"there is no {header}")
    folders = [f"-isystem{folder}" for folder in FOLDERS[origin] if folder != Path("/usr/include")]
    flags = "-D_GNU_SOURCE -Werror=cast-function-type -ffunction-sections -Wl,--gc-sections"
    built = subprocess.run(
        ["gcc", *flags.split(), "-I.", "-Iinclude", *folders, "-xc", "-", "-o", tmp_path / "check"],
        input=program(source, header, constants),
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert built.returncode == 0, built.stderr
    assert subprocess.check_output(tmp_path / "check", text=True) == ""
