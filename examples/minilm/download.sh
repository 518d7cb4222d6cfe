#!/bin/sh
# Fetches the weights (91 MB) and vocabulary of all-MiniLM-L6-v2 into a folder.
# A file appears only once it is whole, and one that is already right is not fetched again.
set -eu

if [ $# -ne 1 ]; then
    echo "usage: $0 MODEL_DIR" >&2
    exit 2
fi
folder=$1
source=https://huggingface.co/sentence-transformers/all-MiniLM-L6-v2/resolve/main

has_checksum() {
    [ -f "$1" ] && [ "$(sha256sum <"$1")" = "$2  -" ]
}

die() {
    echo "$0: $1" >&2
    exit 1
}

fetch() {
    name=$1
    checksum=$2
    if has_checksum "$folder/$name" "$checksum"; then
        return
    fi
    echo "Fetching $source/$name"
    curl --fail --location --silent --show-error --output "$partial" "$source/$name" ||
        die "cannot fetch $source/$name"
    has_checksum "$partial" "$checksum" || die "$source/$name does not have the expected SHA-256"
    mv -- "$partial" "$folder/$name"
}

mkdir -p -- "$folder"
partial=$folder/.partial-$$
trap 'rm -f -- "$partial"' EXIT
trap 'exit 1' HUP INT TERM

fetch vocab.txt 07eced375cec144d27c900241f3e339478dec958f92fddbc551f295c992038a3
fetch model.safetensors 53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db
