"""The benchmark runs and counts fairly. Nothing here asserts how long anything takes."""

import json
import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks import contenders, gpu_check, report, speed
from benchmarks.limit import training_flops
from benchmarks.timing import Result
from benchmarks.workload import Workload
from metaqa import UserError
from metaqa.modeling.hardware import Hardware
from tests import tiny, toy

EXAMPLES = [example for domain in toy.DOMAINS for example in toy.examples(domain)]


@pytest.fixture
def flags(tiny_model, tmp_path):
    (tmp_path / "indomain_train").mkdir()
    for domain in toy.DOMAINS:
        rows = [
            {"id": e.id, "context": e.context, "question": e.question, "answer": e.golds[0]}
            for e in toy.examples(domain)
        ]
        text = "\n".join(map(json.dumps, rows))
        (tmp_path / "indomain_train" / f"{domain}.jsonl").write_text(text)
    return ["--data", str(tmp_path), "--model", str(tiny_model), "--device=cpu", "--precision=fp32"]


def test_every_contender_runs_on_the_same_tokens(flags, tmp_path, capsys):
    speed.main([*flags, "--batches", "1", "--repeats", "2", "--json", str(tmp_path / "out.json")])
    saved, printed = json.loads((tmp_path / "out.json").read_text()), capsys.readouterr().out
    counts = {name: row["tokens"] for name, row in saved["contenders"].items()}
    assert len(counts["papers"]) == 2
    for name in ("trainer-fp32", "multitask-fp32", "adversary-fp32"):
        assert counts[name] == counts["papers"]
    assert counts["reptile-fp32"] == [3 * count for count in counts["papers"]]
    assert counts["predict-fp32"] == counts["predict-int8"] == counts["predict-papers"]
    assert counts["adapt-head"] == counts["adapt-gradient"]
    assert len(saved["ratios"]) == len(contenders.targets(toy.CPU))
    assert all(f"| {name} |" in printed for name in counts)


def test_the_trainer_runs_beside_a_folder_called_datasets(flags, tmp_path):
    (tmp_path / "datasets").mkdir()
    command = [sys.executable, "-m", "benchmarks.speed", *flags, "--batches=1", "--repeats=1"]
    env = os.environ | {"PYTHONPATH": str(Path(speed.__file__).parents[1])}
    printed = subprocess.check_output([*command, "--only=trainer"], cwd=tmp_path, env=env)
    assert b"| trainer-fp32 |" in printed


def test_profile_prints_one_contenders_operators(flags, capsys):
    speed.main([*flags, "--batches", "1", "--profile", "multitask"])
    assert "aten::addmm" in capsys.readouterr().out


def test_an_unknown_contender_is_refused_with_the_known_ones(flags):
    with pytest.raises(UserError, match=r"no contender is called turtle.*reptile-fp32"):
        speed.main([*flags, "--only", "turtle"])


def test_every_target_compares_contenders_that_exist_in_mixed_precision():
    hardware = Hardware(torch.device("cpu"), "bf16")
    names = contenders.training(hardware) | contenders.prediction(hardware)
    names |= contenders.adapting(hardware)
    assert {name for t in contenders.targets(hardware) for name in (t.ours, t.other)} == {
        re.sub(r"(limit-\w+)-.*", r"\1", name) for name in names
    }


def test_the_trainer_gets_the_same_windows_with_less_padding(tiny_model):
    (lap,) = Workload.build(EXAMPLES, str(tiny_model), False, [4]).laps

    def rows(batches):
        return sorted((window.domain, window.row) for batch in batches for window in batch)

    def widths(batches):
        return sum(max(window.length for window in batch) for batch in batches)

    assert rows(lap.grouped) == rows(lap.batches)
    assert widths(lap.grouped) < widths(lap.batches)


def test_the_limit_counts_the_operations_that_torch_counts():
    qa = tiny.qa_model()
    qa.set_attn_implementation("eager")
    with FlopCounterMode(display=False) as counter:
        for length in (10, 50):
            qa(torch.ones(1, length, dtype=torch.long)).start_logits.sum().backward()
    assert training_flops(qa, [10, 50]) == counter.get_total_flops()


def test_ratios_are_medians_of_paired_laps_and_say_whether_they_meet_the_target():
    slow = Result(tokens=[10, 20, 30], seconds=[4, 4, 4])
    results = {"slow": slow, "fast": replace(slow, seconds=[1, 2, 4])}
    targets = [contenders.Target("lead", "fast", "slow", least) for least in (2, 2.2)]
    table = report.markdown(report.summarise(results, targets))
    assert "| 2.00 | 1.00 to 4.00 | 2.00: met |" in table
    assert "| 2.00 | 1.00 to 4.00 | 2.20: missed |" in table


def test_the_gpu_check_makes_its_own_model_and_times_episodes(tmp_path):
    gpu_check.prepare(tmp_path, dim=8, hidden_dim=8, n_layers=1, n_heads=1, attention_dropout=0)
    said = gpu_check.episodes(tmp_path, "cpu", 1, compiled=False)
    assert re.match(r"\d+\.\d\d s each, [1-9][\d,]+ tokens a second", said)


def test_the_gpu_check_reports_a_part_that_fails_or_overruns():
    assert gpu_check.run_part("part", ["-c", "exit('broken')"], 60) == (False, "broken")
    assert gpu_check.run_part("part", ["-c", "import time; time.sleep(9)"], 0.1)[0] is False


def test_the_limit_is_that_of_the_fastest_library():
    rates = {"multitask-fp32": 50, "limit-fp32-torch": 60, "limit-fp32-openblas": 100}
    results = {name: Result([rate], [1.0]) for name, rate in rates.items()}
    [ratio] = report.summarise(results, contenders.targets(Hardware(torch.device("cpu"))))["ratios"]
    assert (ratio["other"], ratio["median"]) == ("limit-fp32-openblas", 0.5)
