#!/bin/sh
# Installs a build into a temporary prefix and uses it as another project would.
# Usage: CMAKE=cmake CC=cc check.sh BUILD_DIR RELATIVE_LIBDIR
set -eux

here=$(cd "$(dirname "$0")" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
prefix=$scratch/prefix
libdir=$prefix/$2

"$CMAKE" --install "$1" --prefix "$prefix"
"$prefix/bin/tracejit" --version
cp -R "$here/consumer" "$scratch"
cd "$scratch/consumer"

"$CMAKE" -S . -B build -DCMAKE_PREFIX_PATH="$prefix"
"$CMAKE" --build build
build/consumer_c
build/consumer_cxx

export PATH="$prefix/bin:$PATH" PKG_CONFIG_PATH="$libdir/pkgconfig" LD_LIBRARY_PATH="$libdir"
gfortran -std=f2018 consumer.f90 $(pkg-config --libs tracejit) -o consumer_fortran
./consumer_fortran

for page in README.md docs/tutorial.md; do
    cd "$(mktemp -d -p "$scratch")"
    "$here/follow_page.sh" "$here/../../$page"
done
