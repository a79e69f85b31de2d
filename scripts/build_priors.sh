#!/usr/bin/env bash
# Rebuilds the priors that come with the package, in about half an hour on one core.
#     scripts/build_priors.sh [DATA [WORK]]
set -euo pipefail
data="${1:-datasets}" work="${2:-runs/priors}"
priors="$(dirname "$0")/../metaqa/storage/priors"
[ -d "$data/fields_train" ] || metaqa data download --only fields --out "$data"
for model in deepset/tinyroberta-squad2 distilbert/distilbert-base-uncased-distilled-squad; do
    name="${model#*/}"
    metaqa meta --preset prior --model "$model" --data "$data" --out "$work/$name" --overwrite
    cp "$work/$name/model/heads.safetensors" "$priors/$name.safetensors"
done
