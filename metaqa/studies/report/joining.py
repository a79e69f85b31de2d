"""The cells of a study that leaves domains out, joined as if one model had answered them all."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any

from metaqa.studies.inputs import digest, slug
from metaqa.studies.records import Answers, Questions, Result, Scored, Trained


class Joiner:
    """Joins a row's results seed by seed, and keeps the joined questions by their names."""

    def __init__(self, read: Callable[[str], Questions], domains: Sequence[str]) -> None:
        self._read, self._domains = read, domains
        self._joined: dict[str, Questions] = {}

    def questions(self, name: str) -> Questions:
        return self._joined.get(name) or self._read(name)

    def __call__(self, results: list[Result]) -> list[Result]:
        """One result for each seed that has finished all the held-out domains."""
        if not self._domains:
            return results
        seeds: dict[int, dict[str | None, Result]] = defaultdict(dict)
        for result in results:
            seeds[result.seed][result.held_out] = result
        whole = (found for found in seeds.values() if found.keys() >= set(self._domains))
        return [self._result([found[domain] for domain in self._domains]) for found in whole]

    def _result(self, parts: list[Result]) -> Result:
        stages = [name for name in parts[0].stages if all(name in p.stages for p in parts)]
        splits = [name for name in parts[0].splits if all(name in p.splits for p in parts)]
        return parts[0].model_copy(
            update={
                "stages": {name: _mean([p.stages[name] for p in parts]) for name in stages},
                "splits": {name: self._scored([p.splits[name] for p in parts]) for name in splits},
            }
        )

    def _scored(self, parts: list[Scored]) -> Scored:
        each = [self._read(part.questions) for part in parts]
        name = f"{slug(each[0].split)}-{digest([part.questions for part in parts])}"
        passages: list[int] = []
        for questions in each:
            before = max(passages, default=-1) + 1
            passages += [before + number for number in questions.passages]
        lists = _end_to_end(each, ["ids", "domains", "gold_words"])
        self._joined[name] = each[0].model_copy(update=lists | {"passages": passages})
        decoders = {
            key: Answers(**_end_to_end([p.decoders[key] for p in parts], [*Answers.model_fields]))
            for key in parts[0].decoders
        }
        sums = {key: sum(getattr(part, key) for part in parts) for key in ("seconds", "overlap")}
        return parts[0].model_copy(update={"questions": name, "decoders": decoders, **sums})


def _mean(runs: list[Trained]) -> Trained:
    """The first held-out domain's stage, with the mean cost of them all."""
    keys = ("windows", "tokens", "seconds")
    return runs[0].model_copy(update={k: round(fmean(getattr(r, k) for r in runs)) for k in keys})


def _end_to_end(parts: Sequence[Any], fields: list[str]) -> dict[str, list[Any]]:
    return {key: [value for part in parts for value in getattr(part, key)] for key in fields}
