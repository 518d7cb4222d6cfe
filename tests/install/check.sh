#!/bin/sh
# Installs a build into a temporary prefix and uses it as another project would.
# Usage: CMAKE=cmake CC=cc check.sh BUILD_DIR RELATIVE_LIBDIR
set -eux

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
prefix=$scratch/prefix
libdir=$prefix/$2

"$CMAKE" --install "$1" --prefix "$prefix"
"$prefix/bin/tracejit" --version
cp -R "$(dirname "$0")/consumer" "$scratch"
cd "$scratch/consumer"

"$CMAKE" -S . -B build -DCMAKE_PREFIX_PATH="$prefix"
"$CMAKE" --build build
build/consumer_c
build/consumer_cxx

flags=$(PKG_CONFIG_PATH=$libdir/pkgconfig pkg-config --cflags --libs tracejit)
"$CC" -std=c11 consumer.c $flags -o consumer_pkg_config
LD_LIBRARY_PATH=$libdir ./consumer_pkg_config

nm --dynamic --defined-only --just-symbols "$libdir/libtracejit.so" >exports
if grep -v '^tj_' exports; then
    echo "libtracejit.so exports the symbols above, which lack the tj_ prefix" >&2
    exit 1
fi
