"""Copy a hub model with its weights rounded, as the committed studies' starting models were.

Each row of each matrix goes to multiples of 1/STEPS of that row's standard deviation.
At 16 steps a weight carries about 6 bits, and DistilBERT compresses to 50 MB.
"""

import argparse
import shutil
from pathlib import Path

import numpy as np
from huggingface_hub import snapshot_download
from safetensors.numpy import load_file, save_file

WEIGHTS = "model.safetensors"
OTHERS = ["config.json", "tokenizer.json", "tokenizer_config.json", "vocab.txt"]


def row_steps(matrix: np.ndarray, steps: int) -> np.ndarray:
    spread = matrix.std(axis=1, keepdims=True, dtype=np.float64)
    return np.asarray(np.maximum(spread, 1e-6) / steps, np.float32)


def rounded(weights: np.ndarray, steps: int) -> np.ndarray:
    if weights.ndim != 2 or weights.dtype != np.float32:
        return weights
    step = row_steps(weights, steps)
    return np.asarray(np.rint(weights / step).astype(np.int32).astype(np.float32) * step)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a hub name")
    parser.add_argument("out", type=Path)
    parser.add_argument("--steps", type=int, default=16)
    args = parser.parse_args()
    source = Path(snapshot_download(args.model, allow_patterns=[WEIGHTS, *OTHERS]))
    args.out.mkdir(parents=True)
    for name in OTHERS:
        shutil.copyfile(source / name, args.out / name)
    weights = {name: rounded(w, args.steps) for name, w in load_file(source / WEIGHTS).items()}
    save_file(weights, args.out / WEIGHTS, {"format": "pt"})


if __name__ == "__main__":
    main()
