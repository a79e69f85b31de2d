"""What a trained model says of itself: its card, and its calibration."""

from pathlib import Path

import pytest

import metaqa as library
from metaqa import Reader
from tests import toy


def test_a_card_gives_the_start_data_scores_and_decoder(smoke, tiny_model):
    results = smoke("finetune", "--val", "oodomain_val", "--decoder", "robustqa")
    card = Path("run/model/README.md").read_text()
    expected = [f"{results['scores']['val']['all']['f1']:.2f}", "Decoder: robustqa", "stories ("]
    expected += [f"Starting model: {tiny_model.parent.name}/model", "not calibrated"]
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
