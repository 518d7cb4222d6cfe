#!/bin/sh
# Compares the decoder, compiled just in time or ahead of it, with what DistilGPT2 wrote in PyTorch.
#
#     test.sh GPT2_PROGRAM MODEL_DIR jit|aot
set -eu

program=$1
model=$2
sources=$(dirname -- "$0")
prompt=$(cat "$sources/expected/prompt.txt")
new_tokens=24

if [ "$3" = jit ]; then
    "$program" --ids --tokens $new_tokens "$model" "$prompt" | diff -b - "$sources/expected/ids.txt"
else
    library=$(mktemp -d)
    trap 'rm -rf -- "$library"' EXIT
    "$program" --library "$library" "$model"
    "$sources/build_standalone.sh" "$library"
    "$library/standalone" "$model/merges.txt" "$prompt" $new_tokens |
        diff - "$sources/expected/text.txt"
fi
