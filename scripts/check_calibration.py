"""How far confidence is off on held-out questions, before and after `finetune`'s calibration.

Each domain's passages are halved. A curve is fitted on either half and applied to the other.
"""

import argparse
from pathlib import Path
from statistics import fmean

from metaqa import Example, Prediction, Reader, load_examples
from metaqa.data.splits import by_domain, split_into_folds
from metaqa.evaluation.calibration import confidence_summary, fit_calibration, with_calibration


def _errors(examples: list[Example], answers: dict[str, Prediction]) -> list[float]:
    halves, fitted = split_into_folds(examples, 2, 0), dict[str, Prediction]()
    for fit_on, held in (halves, halves[::-1]):
        curve = fit_calibration(fit_on, [answers[e.id] for e in fit_on])
        fitted |= {e.id: with_calibration(answers[e.id], curve) for e in held}
    return [
        confidence_summary(examples, [each[e.id] for e in examples], None)["error"]
        for each in (answers, fitted)
    ]


def _main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gold", type=Path, help="a folder with a file for each domain")
    parser.add_argument("model", help="one that is not calibrated, or a --per-domain run's folder")
    args = parser.parse_args()
    rows = {}
    for domain, examples in by_domain(load_examples(args.gold)).items():
        own = Path(args.model, domain)
        answers = Reader.load(own if own.is_dir() else args.model, abstain_above=None).answer_all(
            examples, 0
        )
        rows[domain] = _errors(examples, {e.id: a for e, a in zip(examples, answers, strict=True)})
    rows["mean"] = [fmean(column) for column in zip(*rows.values(), strict=True)]
    for name, (before, after) in rows.items():
        print(f"{name}: {before:.3f} before, {after:.3f} after")


if __name__ == "__main__":
    _main()
