#!/bin/sh
# Fetches the weights (91 MB) and vocabulary of all-MiniLM-L6-v2 into a folder.
set -eu

if [ $# -ne 1 ]; then
    echo "usage: $0 MODEL_DIR" >&2
    exit 2
fi
folder=$1
source=https://huggingface.co/sentence-transformers/all-MiniLM-L6-v2/resolve/main
. "$(dirname -- "$0")/../fetch.sh"

fetch vocab.txt 07eced375cec144d27c900241f3e339478dec958f92fddbc551f295c992038a3
fetch model.safetensors 53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db
