"""The search behind finetune's defaults: one JSON line of validation F1 for each run.

Unlike a study, it scores several blends and prior weights from one training run and saves no model.
"""

import argparse
import json
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import torch

from configs import Config, resolve
from metaqa.distributed import World
from metaqa.hardware import Hardware
from metaqa.metrics import score
from metaqa.pretrained import Pretrained
from runners import assembly
from runners.corpus import Corpus, read_corpus
from runners.validation import Answerer, texts

BLENDS, PRIOR_WEIGHTS, SEEDS = (0.4, 0.6, 0.8, 1.0), (0.0, 0.5, 1.0), (100, 101, 102)
CENTRE = {"lr": 5e-5, "epochs": 2, "length_penalty": 1.0, "empty_windows": 2, "augment": "none"}
CHANGES: dict[str, dict[str, Any]] = {
    "centre": {},
    "lr 3e-5": {"lr": 3e-5},
    "lr 1e-4": {"lr": 1e-4},
    "4 epochs": {"epochs": 4},
    "no penalty": {"length_penalty": 0.0},
    "no empty windows": {"empty_windows": 0},
    "replay": {"replay": "indomain_train/squad"},
}


def trained(config: Config, corpus: Corpus, member: Pretrained, hardware: Hardware) -> Pretrained:
    torch.manual_seed(config.run.seed)
    sampler = assembly.build_sampler(config, corpus, member.windower())
    algorithm = assembly.build_algorithm(config, member.model, sampler, hardware, World())
    steps = assembly.count_steps(config, sampler)
    member.model.train()
    for step in range(steps):
        algorithm.update(step, steps)
    return replace(member, settings=assembly.fit_reader_settings(config, sampler.tasks))


def f1(answerer: Answerer, member: Pretrained, hardware: Hardware) -> dict[str, float]:
    answers = texts(answerer.examples, answerer(member, hardware), None)
    scores = score(answerer.examples, answers)
    named = {"all": scores["all"], **scores["domains"]}
    return {name: round(each["f1"], 2) for name, each in named.items()}


def run(settings: dict[str, Any], member: Pretrained, hardware: Hardware) -> dict[str, Any]:
    config = resolve("finetune", settings)
    corpus, start = read_corpus(config), member.model.weights()
    answerer = Answerer(corpus.scored["val"], member, "exact")
    scores = {"start": f1(answerer, member, hardware)}
    tuned = trained(config, corpus, member, hardware)
    end = tuned.model.weights()
    for blend, weight in product(BLENDS, PRIOR_WEIGHTS):
        tuned.model.load_state_dict({k: start[k].lerp(end[k], blend) for k in start})
        tuned.settings = replace(tuned.settings, length_prior_weight=weight)
        scores[f"blend {blend} prior {weight}"] = f1(answerer, tuned, hardware)
    member.model.load_state_dict(start)
    return scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data", type=Path, help="a folder in the RobustQA layout")
    parser.add_argument("others", type=Path, help="what other_domains.py wrote")
    parser.add_argument("--shard", type=int, default=0)
    parser.add_argument("--shards", type=int, default=1)
    args = parser.parse_args()
    targets: dict[str, dict[str, Any]] = {
        "oodomain": {"train": args.data / "oodomain_train", "val": args.data / "oodomain_val"}
    }
    for path in sorted(args.others.iterdir()):
        targets[path.name] = {
            "train": path / "train.jsonl",
            "val": path / "val.jsonl",
            "shots": 128,
        }
    hardware, member = Hardware.choose(), Pretrained.load(args.model)
    member.model.to(hardware.device)
    for seed, change, target in list(product(SEEDS, CHANGES, targets))[args.shard :: args.shards]:
        settings = CENTRE | CHANGES[change] | targets[target] | {"seed": seed}
        if "replay" in settings:
            settings["replay"] = args.data / settings["replay"]
        line = {"change": change, "target": target, "seed": seed}
        print(json.dumps(line | {"f1": run(settings, member, hardware)}), flush=True)


if __name__ == "__main__":
    main()
