#!/bin/sh
# The functions that the header declares, that the library exports and that functions.txt lists are
# the same, and have the listed types.
# Usage: CC=cc check_functions.sh LIBRARY
set -eu

here=$(dirname "$0")
include=$here/../../include
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

echo '#include <tracejit/tracejit.h>' >"$scratch/header.c"
cat "$scratch/header.c" "$here/functions.txt" | "$CC" -std=c11 -I"$include" -fsyntax-only -x c -

grep -oE '\(tj_\w+\)\(' "$here/functions.txt" | tr -d '()' | sort >"$scratch/listed"
"$CC" -E -P -I"$include" "$scratch/header.c" | grep -vE '^(typedef|static)' |
    grep -oE '\btj_\w+\(' | tr -d '(' | sort -u >"$scratch/declared"
nm --dynamic --defined-only --just-symbols "$1" | grep -vx tj_none_object | sort >"$scratch/exported"

cd "$scratch"
diff -U0 listed declared
diff -U0 listed exported
