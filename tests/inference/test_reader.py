import shutil
import subprocess
import sys
from dataclasses import replace
from itertools import cycle, islice

import pytest
import torch

from metaqa import Example, Reader, UserError
from metaqa.settings import ReaderSettings
from metaqa.storage.pretrained import Pretrained
from metaqa.storage.saving import save_model
from tests import tiny, toy

QUESTIONS = [*toy.examples(count=8), Example("long", "the red mill by a tower. " * 300, "what?")]


@pytest.fixture(scope="module")
def reader(tiny_model):
    return Reader.load(tiny_model, device="cpu")


def test_answers_are_spans_with_ranked_runners_up(reader):
    for example, best in zip(QUESTIONS, reader.answer_all(QUESTIONS), strict=True):
        ranked = [best, *best.runners_up]
        assert all(a.text and a.text == example.context[a.start : a.end] for a in ranked)
        confidences = [answer.confidence for answer in ranked]
        assert confidences == sorted(confidences, reverse=True)
        assert 0 < sum(confidences) <= 1


def test_results_do_not_depend_on_the_batch(tiny_model):
    one, many = (Reader.load(tiny_model, device="cpu", batch_size=n) for n in (1, 7))
    alone = [one.answer(question=e.question, context=e.context) for e in QUESTIONS]
    together = list(many.answer_all(QUESTIONS))
    assert [(a.start, a.end) for a in alone] == [(a.start, a.end) for a in together]
    assert [a.confidence for a in alone] == pytest.approx([a.confidence for a in together], 1e-4)


def test_an_empty_passage_gives_an_empty_answer_and_the_batch_goes_on(reader):
    rows = [{"question": "what?", "context": text} for text in ("", "red", " \n", "\u200b")]
    assert [answer.text for answer in reader.answer_all(rows)] == ["", "red", "", ""]
    assert reader.answer("what?", "").text == ""


def test_an_endless_stream_is_answered_as_it_comes(reader):
    assert len(list(islice(reader.answer_all(cycle(QUESTIONS[:2])), 200))) == 200


def test_an_ensemble_may_mix_tokenizers(tiny_model, tmp_path):
    models = [tiny_model, tiny.save_model(tmp_path, "roberta")]
    answers = [Reader.load(m, device="cpu").answer("what?", "a") for m in (*models, models)]
    assert answers[2].confidence == pytest.approx(
        (answers[0].confidence + answers[1].confidence) / 2
    )


def test_settings_are_saved_with_the_model_and_can_be_overridden(tiny_model, tmp_path):
    settings = ReaderSettings(toy.WINDOWS, 5, (-1.0, -2.0), 0.5, abstain_above=-99.0)
    save_model(replace(Pretrained.load(tiny_model), settings=settings), tmp_path / "model")
    assert Pretrained.load(tmp_path).settings == settings
    assert Reader.load(tmp_path).answer("what?", "red").text == ""
    assert Reader.load(tmp_path, abstain_above=None).answer("what?", "red").text == "red"


def test_pickled_weights_are_never_opened(tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model, tmp_path / "model")
    (folder / "model.safetensors").unlink()
    torch.save(tiny.qa_model().state_dict(), folder / "pytorch_model.bin")
    with pytest.raises(UserError, match="safetensors"):
        Reader.load(folder)


def test_a_users_own_tasks_module_does_not_matter(tiny_model, tmp_path):
    for name in ("tasks", "configs", "runners"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('the wrong module')")
    code = f"""
import metaqa
reader = metaqa.finetune(model={str(tiny_model)!r}, preset="smoke")
print(reader.answer("who?", "red").text)
"""
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True) == "red\n"


def test_a_saved_reader_keeps_its_least_confidence(tiny_model, tmp_path):
    Reader.load(tiny_model, min_confidence=0.9).save(tmp_path / "sure")
    question = "what?", "the red mill by a tower"
    assert Reader.load(tmp_path / "sure").answer(*question).text == ""
    assert Reader.load(tmp_path / "sure", min_confidence=0).answer(*question).text


@pytest.mark.parametrize("size", [-1, 0, 1.5])
def test_a_batch_size_is_a_whole_number_above_0(tiny_model, size):
    with pytest.raises(UserError, match="batch_size"):
        Reader.load(tiny_model, batch_size=size)
