#!/bin/bash
# usage: test.sh TRAIN DEVICE
# Checks the example without PyTorch. Exits with 77 if DEVICE is a GPU that this machine lacks.
set -euo pipefail
program=$1
device=$2
here=$(dirname "$0")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

if [[ $("$program" --device "$device" --steps 0 "$here/sample.txt" 2>&1) == *"no GPU is"* ]]; then
    exit 77
fi

# Prints the log without its headings: step, loss, rate, time, kernels compiled, megabytes.
train() {
    "$program" --device "$device" --batch 4 --log-every 1 "$@" "$here/sample.txt" | tail -n +3
}

losses() {
    awk '{ print $2 }' "$@"
}

fail() {
    echo "$1" >&2
    exit 1
}

train --steps 40 --save "$scratch/whole" >"$scratch/whole.log"
train --steps 15 --save "$scratch/parts" >"$scratch/parts.log"
train --steps 40 --resume "$scratch/parts" --save "$scratch/parts" >>"$scratch/parts.log"
diff <(losses "$scratch/whole.log") <(losses "$scratch/parts.log") ||
    fail "a resumed run has other losses than an unbroken one"
cmp "$scratch/whole" "$scratch/parts" || fail "a resumed run ends in another checkpoint"

awk 'NR == 1 { first = $2 } END { exit !(NR == 40 && $2 < first - 2) }' "$scratch/whole.log" ||
    fail "the loss did not fall"
awk 'NR == 1 { first = $5 } END { exit $5 != first }' "$scratch/whole.log" ||
    fail "kernels were compiled after the first step"
awk 'NR == 5 { early = $6 } END { exit $6 > early + 4 }' "$scratch/whole.log" ||
    fail "memory grew"

train --steps 50 --dropout 0 >"$scratch/plain.log"
paste <(losses "$scratch/plain.log") "$here/reference.txt" |
    awk 'NF != 2 || $1 !~ /^[0-9]/ || ($1 - $2) ^ 2 > 1e-6 { print "step " NR ": " $0; exit 1 }' ||
    fail "the losses are not within 1e-3 of PyTorch's"
[[ $(losses "$scratch/plain.log" | head -n 40) != $(losses "$scratch/whole.log") ]] ||
    fail "dropout changed nothing"
