import json
from dataclasses import replace

import numpy as np

from metaqa.data.writing.rows import write_rows
from scripts import domain_report, domain_study
from tests import toy


def test_the_report_gives_the_gains_that_the_study_scored(tiny_model, tmp_path):
    for split, seed, count in (("domains_train", 0, 6), ("domains_val", 1, 20)):
        (tmp_path / split).mkdir()
        rows = [replace(e, question=f"what {e.id}?") for e in toy.examples(count=count, seed=seed)]
        write_rows(tmp_path / split / "town.jsonl", rows)
    out = tmp_path / "results" / "tiny"
    flags = ["--model", str(tiny_model), "--shots", "2", "128", "--draws", "2"]
    domain_study.main([str(tmp_path), "domains_val", str(out), *flags])
    scored = json.loads((out / "town.json").read_bytes())
    assert (scored["pool"], scored["adapter"]) == (6, "gradient")
    shapes = {shots: np.shape(f1) for shots, f1 in scored["f1"].items()}
    assert shapes == {"0": (1, 20), "2": (2, 20), "128": (2, 20)}

    scored["f1"] |= {"0": [[40] * 20], "2": [[50] * 20, [44] * 20]}
    (out / "town.json").write_text(json.dumps(scored))
    domain_report.main(out.parent)
    lines = (out.parent / "report.md").read_text("utf-8").splitlines()
    means = {cells[1]: cells[5] for line in lines if len(cells := line.split()) > 6}
    assert means["2"] == "+7.00"
