"""What a trained model says of itself: its card, and its calibration."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import metaqa as library
from metaqa import Reader
from metaqa.data.writing.rows import write_rows
from metaqa.files import sole_writer
from tests import toy


def test_a_card_gives_the_start_data_scores_and_decoder(smoke, tiny_model):
    results = smoke("finetune", "--val", "oodomain_val", "--decoder", "robustqa")
    card = Path("run/model/README.md").read_text()
    expected = [f"{results['scores']['val']['all']['f1']:.2f}", "Decoder: robustqa", "in 2 domains"]
    expected += ["Starting model: a local model", "not calibrated"]
    assert [text for text in expected if text not in card] == []
    assert str(tiny_model) not in card and "not calibrated" in results["stdout"]
    Reader.load("run").save("copy")
    assert Path("copy/README.md").read_text() == card


def test_a_users_readme_outlives_saving_and_overwriting(smoke, tiny_model):
    smoke("finetune")
    Reader.load(tiny_model).save("saved")
    for folder in ("run/model", "saved"):
        Path(folder, "README.md").write_text("mine")
    smoke("finetune", "--overwrite")
    Reader.load(tiny_model).save("saved", overwrite=True)
    for folder in ("run/model", "saved"):
        assert Path(folder, "README.md").read_text() == "mine"
        assert "Starting model" in Path(folder, "MODEL_CARD.md").read_text()


@pytest.mark.parametrize("source", ["val", "folds"])
def test_finetune_calibrates_and_further_training_forgets_it(tiny_model, tmp_path, source):
    questions = toy.examples(count=48)
    more = {"val": questions[24:]} if source == "val" else {"folds": 2}
    reader = library.finetune(questions[:24], model=tiny_model, steps=1, device="cpu", **more)
    assert reader.results["calibration"] == {"on": source, "questions": 24}
    reader.save(tmp_path / "reader")
    assert Reader.load(tmp_path / "reader").evaluate(questions)["confidence"]["calibrated"]
    assert not library.finetune(questions, model=reader, steps=1, device="cpu").calibrated


def test_what_is_made_to_be_shared_holds_no_name_and_no_hash_of_the_data(smoke, tiny_model):
    for name, seed in (("acme-payroll", 0), ("acme-check", 1)):
        write_rows(Path(f"{name}.jsonl"), [replace(e, domain="") for e in toy.examples(seed=seed)])
    shutil.copytree(tiny_model, "acme-start")
    files = ["--train-splits", "acme-payroll.jsonl", "--val", "acme-check.jsonl"]
    smoke("multitask", *files, "--model", "acme-start")
    reader = Reader.load("run")
    reader.save("saved")
    reader.export("export", check="acme-check.jsonl")
    secrets = ["acme", *reader.models[0].trained_on]
    assert len(secrets) > 1 and secrets[1] in Path("run/trained_on.json").read_text()
    for file in (f for folder in ("run/model", "saved", "export") for f in Path(folder).iterdir()):
        assert [s for s in secrets if s.encode() in file.read_bytes()] == [], file
        assert file.stat().st_mode == Path("run/run.json").stat().st_mode, file


def test_a_model_of_an_earlier_release_loses_its_names_and_hashes_when_saved_again(tmp_path):
    old = Path(__file__).parents[1] / "released/3/meta-finished/model"
    folder = shutil.copytree(old, tmp_path / "model")
    assert "mills" in (folder / "README.md").read_text()
    reader = Reader.load(folder)
    reader.save(folder, overwrite=True)
    card = (folder / "README.md").read_text()
    assert reader.models[0].trained_on and not (folder / "trained_on.json").exists()
    assert "mills" not in card and "16 questions in 2 domains" in card and "| indomain_val" in card


def test_a_second_writer_of_one_folder_is_refused(tiny_model, tmp_path):
    with sole_writer(tmp_path / "out"), pytest.raises(library.UserError, match="another command"):
        Reader.load(tiny_model).export(tmp_path / "out")
