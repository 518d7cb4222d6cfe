#!/bin/sh
# Installs a build into a temporary prefix, then builds and runs examples/aot outside the checkout.
# Usage: CMAKE=cmake installed.sh BUILD_DIR
set -eux

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$CMAKE" --install "$1" --prefix "$scratch/prefix"
cp -R "$(dirname "$0")/../../examples/aot" "$scratch/project"
cd "$scratch/project"

"$CMAKE" -S . -B build -DCMAKE_PREFIX_PATH="$scratch/prefix"
"$CMAKE" --build build
test "$(build/name_colours | cut -d ' ' -f 3 | xargs)" = "red white blue"
if ldd build/name_colours | grep -Ei 'tracejit|llvm'; then
    exit 1
fi

# Other weights must reach the program: with red gone from the palette, black is the nearest.
sed -i 's/{255, 0, 0}/{0, 255, 255}/' export.c
"$CMAKE" --build build
test "$(build/name_colours | cut -d ' ' -f 3 | xargs)" = "black white blue"
