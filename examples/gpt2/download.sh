#!/bin/sh
# Fetches the weights and merges of GPT-2 (548 MB), or of DistilGPT2 (353 MB), into a folder.
set -eu

case $#:${2-gpt2} in
[12]:gpt2)
    model=openai-community/gpt2
    weights=248dfc3911869ec493c76e65bf2fcf7f615828b0254c12b473182f0f81d3a707
    ;;
2:distilgpt2)
    model=distilbert/distilgpt2
    weights=e1ff18884359fe8beb795a5f414feb85a6ce3d929ad019c0d958c039d2b94a1b
    ;;
*)
    echo "usage: $0 MODEL_DIR [gpt2 | distilgpt2]" >&2
    exit 2
    ;;
esac
folder=$1
source=https://huggingface.co/$model/resolve/main
. "$(dirname -- "$0")/../fetch.sh"

fetch merges.txt 1ce1664773c50f3e0cc8842619a93edc4624525b728b188a9e0be33b7726adc5
fetch model.safetensors "$weights"
