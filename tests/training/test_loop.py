import math
import signal

import pytest
import torch
from safetensors.torch import save_file

from metaqa.errors import DivergedError, StoppedError, UserError
from metaqa.settings import LoopSettings
from metaqa.training import checkpoint
from metaqa.training.loop import TrainingLoop
from tests import toy


def loop(folder, name="multitask", evaluator=None, steps=6, **settings):
    learner = toy.algorithm(name, schedule="linear", discriminator_refresh=3, **toy.EVERY_LOSS)
    return TrainingLoop(learner, steps, LoopSettings(**settings), [toy.Recorder(folder)], evaluator)


def noisy_evaluator(model):
    torch.rand(5)
    return {"f1": model.qa.qa_outputs.weight.sum().item()}


def scripted(*scores):
    """An evaluator that gives these scores in turn, and the weights that it was shown."""
    shown = []

    def evaluator(model):
        shown.append(model.weights())
        return {"f1": scores[len(shown) - 1]}

    return evaluator, shown


def before_step(run, number, action):
    update = run.algorithm.update
    run.algorithm.update = lambda step, steps: (step == number and action(), update(step, steps))


@pytest.mark.parametrize("name", toy.ALGORITHMS)
def test_a_resumed_run_equals_an_unbroken_one_bit_for_bit(tmp_path, name):
    settings = {"log_every": 2, "checkpoint_every": 3, "validate_every": 2, "blend": 0.5}
    unbroken = loop(tmp_path, name, noisy_evaluator, **settings)
    unbroken.run()
    resumed = loop(tmp_path, name, noisy_evaluator, **settings)
    resumed.load_state_dict(resumed.callbacks[0].checkpoint(3))
    resumed.run()
    assert toy.same(resumed.model.weights(), unbroken.model.weights())
    assert resumed.callbacks[0].lines == [
        line for line in unbroken.callbacks[0].lines if line["step"] > 3
    ]


@pytest.mark.parametrize("name", toy.ALGORITHMS)
def test_validation_changes_no_training_state(tmp_path, name):
    ends = []
    for evaluator in (None, noisy_evaluator):
        run = loop(tmp_path, name, evaluator, 3, validate_every=1, keep="last", blend=0.5)
        run.run()
        ends.append(run.model.weights())
    assert toy.same(*ends)


@pytest.mark.parametrize(("start_competes", "kept"), [(False, 2), (True, 0)])
def test_the_best_weights_are_kept(tmp_path, start_competes, kept):
    evaluator, shown = scripted(9, 1, 5, 5)
    run = loop(tmp_path, evaluator=evaluator, validate_every=2, start_competes=start_competes)
    run.run()
    assert run.selector.best.step == 2 * kept
    assert toy.same(run.model.weights(), shown[kept])


def test_a_blend_lies_between_the_starting_and_the_trained_weights(tmp_path):
    whole = loop(tmp_path)
    start = whole.model.weights()
    whole.run()
    blended = loop(tmp_path, blend=0.25)
    blended.run()
    wanted = {name: 0.75 * start[name] + 0.25 * end for name, end in whole.model.weights().items()}
    torch.testing.assert_close(blended.model.weights(), wanted)


def test_a_loss_that_is_not_finite_leaves_the_last_good_weights(tmp_path):
    run = loop(tmp_path, log_every=1, checkpoint_every=1)
    before_step(run, 3, lambda: run.model.qa.qa_outputs.weight.data.fill_(math.nan))
    with pytest.raises(DivergedError, match=r"not finite by step 4.*step 2 are kept"):
        run.run()
    assert toy.same(run.model.weights(), run.callbacks[0].checkpoint(2)["shared"]["model"])
    assert not (tmp_path / "4").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_step_and_saves(tmp_path, number):
    run, handler = loop(tmp_path), signal.getsignal(number)
    before_step(run, 2, lambda: signal.raise_signal(number))
    with pytest.raises(StoppedError, match="after step 3"):
        run.run()
    assert toy.same(run.model.weights(), run.callbacks[0].checkpoint(3)["shared"]["model"])
    assert signal.getsignal(number) == handler


def test_a_full_disk_leaves_the_last_checkpoint_whole(tmp_path, monkeypatch):
    def run_out_of_room(_tensors, path, _metadata):
        path.write_bytes(b"half")
        raise OSError(28, "No space left on device")

    path = tmp_path / "checkpoint"
    checkpoint.save({"step": 1, 2: (3, [None])}, path)
    monkeypatch.setattr("metaqa.storage.nested_state.save_file", run_out_of_room)
    with pytest.raises(UserError, match="No space left"):
        checkpoint.save({"step": 2}, path)
    assert checkpoint.load(path) == {"step": 1, 2: (3, [None])}
    assert list(tmp_path.iterdir()) == [path]


def test_a_pickle_or_a_newer_format_is_refused(tmp_path):
    torch.save({"step": 1}, tmp_path / "pickle")
    with pytest.raises(UserError, match="not a whole checkpoint"):
        checkpoint.load(tmp_path / "pickle")
    save_file({}, tmp_path / "newer", {"format_version": "99"})
    with pytest.raises(UserError, match="upgrade metaqa"):
        checkpoint.load(tmp_path / "newer")


def test_a_signal_in_the_last_step_stops_the_run_too(tmp_path):
    before_step(run := loop(tmp_path), 5, lambda: signal.raise_signal(signal.SIGTERM))
    with pytest.raises(StoppedError, match="after step 6"):
        run.run()


def test_the_first_signal_is_answered_at_once_and_the_second_exits(tmp_path, capfd):
    def twice():
        signal.raise_signal(signal.SIGINT)
        assert "Stopping" in capfd.readouterr().err
        signal.raise_signal(signal.SIGINT)

    before_step(run := loop(tmp_path), 2, twice)
    with pytest.raises(KeyboardInterrupt):
        run.run()
    assert run.step == 2
