#!/bin/sh
# Runs one fuzzer:  run.sh FOLDER text|safetensors|onnx [LIBFUZZER'S FLAGS]
# FOLDER is a build with the fuzzers and their seeds. The corpus grows there from run to run, and an
# input that breaks a promise is left there too.
set -eu
build=$(realpath "$1")
format=$2
shift 2

# Each input is written and saved again, which on a disk would take most of the time.
scratch=$(mktemp -d -p /dev/shm)
trap 'rm -rf "$scratch"' EXIT
cp "$build"/seeds/weights/* "$scratch"
mkdir -p "$build/corpus/$format"
cd "$scratch"

# A file may ask for any amount of memory, and must then be refused.
export ASAN_OPTIONS=allocator_may_return_null=1:max_allocation_size_mb=32:malloc_context_size=8
export UBSAN_OPTIONS=print_stacktrace=1
export TRACEJIT_CACHE_DIR="$scratch/cache"
"$build/tests/fuzz/fuzz_$format" -dict="$build/seeds/$format.dict" -max_len=4096 -timeout=20 \
    -rss_limit_mb=4096 -entropic_scale_per_exec_time=1 \
    -artifact_prefix="$build/$format-" -print_final_stats=1 "$@" \
    "$build/corpus/$format" "$build/seeds/$format"
