#!/bin/sh
# Does what a page of the manual says, in the current folder. A block of C that opens with
# /* NAME.c */ starts that file, and any other continues it. In a console block, each line after
# "$ " is run, and must print the lines below it.
# Usage: follow_page.sh PAGE.md
set -eu

awk '
    /^```/ { block = block ? "" : substr($0, 4); next }
    block == "c" && /^\/\* [a-z_]+\.c \*\/$/ { file = $2 }
    block == "c" { print >file }
    block == "console" && /^\$ / { print substr($0, 3) >"commands"; next }
    block == "console" { print >"expected" }
' "$1"

cat >strictly <<'END'
cc() { command "$CC" -std=c11 -Wall -Wpedantic -Werror "$@"; }
END
cat strictly commands | sh -e >printed
diff expected printed
