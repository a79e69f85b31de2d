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

from metaqa.evaluation.metrics import score
from metaqa.modeling.hardware import Hardware
from metaqa.modeling.pretrained import Pretrained
from metaqa.runs import assembly
from metaqa.runs.corpus import Corpus, read_corpus
from metaqa.runs.validation import Answerer, texts
from metaqa.settings.commands import Config
from metaqa.settings.layers import resolve
from metaqa.training.distributed import World
from metaqa.training.selection import Weights

PRIOR_WEIGHTS = (0.0, 0.5, 1.0)
CENTRE = {"lr": 5e-5, "epochs": 2, "length_penalty": 1.0, "empty_windows": 2, "augment": "none"}
CHANGES: dict[str, dict[str, Any]] = {
    "centre": {},
    "no empty windows": {"empty_windows": 0},
    "gentler": {"lr": 3e-5, "empty_windows": 8},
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


def blended(
    tuned: Pretrained, start: Weights, blends: list[float], answerer: Answerer, hardware: Hardware
) -> dict[str, dict[str, float]]:
    scores, end = {}, tuned.model.weights()
    for blend, weight in product(blends, PRIOR_WEIGHTS):
        tuned.model.load_state_dict({name: start[name].lerp(end[name], blend) for name in start})
        tuned.settings = replace(tuned.settings, length_prior_weight=weight)
        scores[f"blend {blend} prior {weight}"] = f1(answerer, tuned, hardware)
    return scores


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("data", type=Path, help="a folder in the RobustQA layout")
    add("others", type=Path, help="what other_domains.py wrote")
    add("--model", default="distilbert/distilbert-base-uncased-distilled-squad")
    add("--targets", nargs="+", default=["oodomain"], help="oodomain, or folders of OTHERS")
    add("--changes", nargs="+", choices=CHANGES, default=["centre"])
    add("--blends", nargs="+", type=float, default=[0.5, 0.75])
    add("--seeds", nargs="+", type=int, default=[100])
    return parser.parse_args()


def main() -> None:
    args = parse()
    hardware, member = Hardware.choose(), Pretrained.load(args.model)
    start = member.model.to(hardware.device).weights()
    before = {}
    for seed, change, target in product(args.seeds, args.changes, args.targets):
        data = {"data": args.data, "val": "oodomain_val"}
        if target != "oodomain":
            data |= {part: args.others / target / f"{part}.jsonl" for part in ("train", "val")}
            data["shots"] = 128
        config = resolve("finetune", CENTRE | CHANGES[change] | data | {"seed": seed})
        corpus = read_corpus(config)
        answerer = Answerer(corpus.scored["val"], member, "exact")
        member.model.load_state_dict(start)
        if target not in before:
            before[target] = f1(answerer, member, hardware)
        tuned = trained(config, corpus, member, hardware)
        scores = {"start": before[target]} | blended(tuned, start, args.blends, answerer, hardware)
        line = {"change": change, "target": target, "seed": seed, "f1": scores}
        print(json.dumps(line), flush=True)


if __name__ == "__main__":
    main()
