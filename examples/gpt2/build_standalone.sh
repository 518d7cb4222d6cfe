#!/bin/sh
# Links standalone.c against the library that `gpt2 --library LIBRARY_DIR` wrote, as
# LIBRARY_DIR/standalone. A library for a GPU needs the CUDA runtime, from $CUDA_HOME.
set -eu

if [ $# -ne 1 ]; then
    echo "usage: $0 LIBRARY_DIR" >&2
    exit 2
fi
library=$1
sources=$(dirname -- "$0")

set -- "$sources/standalone.c" "$sources/tokenizer.c" "$sources/words.c"
if grep -q decoder_load "$library/decoder.h"; then
    cuda=${CUDA_HOME:-/usr/local/cuda}
    set -- "$@" -DON_CUDA -I"$cuda/include" -L"$cuda/lib64" -Wl,-rpath,"$cuda/lib64" -lcudart
fi
${CC:-cc} -O2 -D_GNU_SOURCE -o "$library/standalone" "$@" \
    -I"$library" -L"$library" -Wl,-rpath,'$ORIGIN' -ldecoder -lutf8proc
