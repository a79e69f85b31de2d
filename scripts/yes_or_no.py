"""Balanced accuracy of `boolean` fields on CUAD's yes-or-no columns, beside two simple rivals.

The questions are model-written. The labels are those of CUAD's lawyers.
"""

import argparse
import csv
import hashlib
import random
from collections import defaultdict
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score

import metaqa
from metaqa.evaluation.task_scores import mean_with_interval

# The columns that say yes for at least a tenth of the 200 shortest contracts.
QUESTIONS = {
    "Non-Compete": "Is a party restricted from competing?",
    "Exclusivity": "Does a party get exclusive rights?",
    "Termination For Convenience": "Can a party terminate the agreement without cause?",
    "Anti-Assignment": "Is consent required to assign the agreement?",
    "Revenue/Profit Sharing": "Must a party pay a share of revenue or profit, such as a royalty?",
    "Minimum Commitment": "Is there a minimum amount that a party must purchase?",
    "Ip Ownership Assignment": "Is ownership of intellectual property assigned to a party?",
    "License Grant": "Does a party grant a license?",
    "Post-Termination Services": "Does a party have obligations after termination?",
    "Audit Rights": "May a party audit the books and records of the other?",
    "Cap On Liability": "Is liability for damages limited?",
    "Insurance": "Must a party maintain insurance?",
}
_POOL = 90  # the first documents, in the order of a hash. They chose the prior, and give the labels


def _rivals(texts: list[str], truth: np.ndarray, labelled: list[int]) -> dict[str, np.ndarray]:
    """With so few rows TF-IDF mostly says no, so it is also tried with a centred threshold."""
    found = {"the majority": np.full(len(texts), truth[labelled].mean() > 0.5)}
    vectors = TfidfVectorizer(sublinear_tf=True, min_df=2).fit_transform(texts)
    for strength in (1, 100):
        scores = found["the majority"] - 0.5
        if len({*truth[labelled]}) > 1:
            model = LogisticRegression(C=strength, class_weight="balanced")
            scores = model.fit(vectors[labelled], truth[labelled]).decision_function(vectors)
        found[f"TF-IDF, C = {strength}"] = scores > 0
        found[f"TF-IDF, C = {strength}, centred"] = scores > np.median(scores)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clauses", type=Path, help="CUAD's master_clauses.csv")
    parser.add_argument("contracts", type=Path, help="a folder of its contracts, as .txt files")
    parser.add_argument("--rows", type=int, default=16)
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    files = {file.stem: file for file in args.contracts.rglob("*.txt")}
    with args.clauses.open(encoding="utf-8", newline="") as handle:
        gold = {Path(row["Filename"]).stem: row for row in csv.DictReader(handle)}
    names = sorted(gold.keys() & files, key=lambda name: hashlib.sha256(name.encode()).digest())
    texts = {name: files[name].read_text("utf-8") for name in names}
    fields = {name: {"question": asked, "type": "boolean"} for name, asked in QUESTIONS.items()}
    scores = defaultdict[str, list[tuple[float, float]]](list)
    sure = []
    for seed in range(args.seeds):
        drawn = random.Random(seed).sample(range(_POOL), args.rows)
        labels = {names[n]: {f: gold[names[n]][f"{f}-Answer"] for f in fields} for n in drawn}
        extractor = metaqa.TableExtractor(fields, reranker="off").fit(texts, labels)
        rows = extractor.predict({name: texts[name] for name in names[_POOL:]}).rows
        for field in fields:
            truth = np.array([gold[name][f"{field}-Answer"] == "Yes" for name in names])
            said = {k: v[_POOL:] for k, v in _rivals([*texts.values()], truth, drawn).items()}
            said["metaqa"] = np.array([row.cells[field].shown == "yes" for row in rows])
            for name, own in said.items():
                pair = balanced_accuracy_score(truth[_POOL:], own), (truth[_POOL:] == own).mean()
                scores[name].append(pair)
            right = said["metaqa"] == truth[_POOL:]
            sure += [*right[[row.cells[field].status == "found" for row in rows]]]
    by_field = {k: 100 * np.reshape(v, (-1, len(fields), 2)).mean(0) for k, v in scores.items()}
    for name, own in by_field.items():
        lead, interval = mean_with_interval([*(by_field["metaqa"] - own)[:, 0]])
        said_of = "balanced accuracy {:.1f}, accuracy {:.1f}".format(*own.mean(0))
        print(f"{name}: {said_of}; metaqa leads by {lead:.1f} {np.round(interval or [], 1)}")
    share = len(sure) / (args.seeds * len(fields) * len(rows))
    print(f"{len(rows)} documents: {share:.0%} of the cells are sure, {np.mean(sure):.0%} rightly")


if __name__ == "__main__":
    main()
