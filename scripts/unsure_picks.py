"""Write what `suggest --pick unsure` would have labelled, for studies/recipe-search.toml."""

import argparse
from pathlib import Path

from metaqa import Reader, load_examples
from metaqa.data.picking import least_sure
from metaqa.data.splits import by_domain, draw_shots
from metaqa.data.writing.rows import write_squad

# The study's seed, so that its random picks come from the same pool.
_POOL, _PICKS, _SEED = 128, 16, 100

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path, help="a folder with a file for each domain")
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    reader = Reader.load("distilbert/distilbert-base-uncased-distilled-squad")
    trainable = [example for example in load_examples(args.train) if example.trainable]
    for domain, pool in by_domain(draw_shots(trainable, _POOL, _SEED)).items():
        picks = least_sure(list(reader.answer_all(pool, 0)), _PICKS)
        write_squad(args.out / domain, [pool[index] for index in picks])
