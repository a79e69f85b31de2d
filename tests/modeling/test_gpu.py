"""The CUDA path. Everything here skips without a card."""

import math

import pytest
import torch

from metaqa import Example, Reader, extract, score_table
from metaqa.data.windows import Window
from metaqa.modeling import kernels
from metaqa.modeling.batching import collate
from metaqa.modeling.hardware import Hardware
from metaqa.modeling.model import SpanModel
from metaqa.settings import LoopSettings, ObjectiveSettings, WindowSettings
from metaqa.training.loop import TrainingLoop
from metaqa.training.objective import Objective
from tests import tiny, toy
from tests.tables import pile

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
CUDA = torch.device("cuda")
RUNS = [(name, precision) for name in toy.ALGORITHMS for precision in ("fp32", "bf16")]
RUNS += [("multitask", "fp16"), ("reptile", "fp16"), ("few-shot", "fp16")]


def on_card(precision):
    if precision == "bf16" and torch.cuda.get_device_capability() < (8, 0):
        pytest.skip("this card has no bf16")
    return Hardware(CUDA, precision)


def flat(tensors):
    return torch.cat([tensor.flatten().float().cpu() for tensor in tensors.values()])


def gap(found, wanted):
    return float((found - wanted).norm() / wanted.norm())


def long_and_short_windows(kind):
    """Lengths on both sides of the fused kernels' block sizes."""
    passages = [" ".join(e.context for e in toy.examples(count=n))[:600] for n in (1, 5, 18, 60)]
    first = toy.examples(count=1)[0].answers
    examples = [Example(str(i), text, "what?", first) for i, text in enumerate(passages)]
    source = toy.windower(kind, WindowSettings())(examples)
    return [Window(source, row) for row in range(len(source))]


@pytest.mark.parametrize("kind", ["distilbert", "bert", "roberta"])
@pytest.mark.parametrize(("precision", "allowed"), [("fp32", 1e-3), ("bf16", 0.06), ("fp16", 0.01)])
def test_packed_loss_and_gradients_match_the_padded_fp32_model(kind, precision, allowed):
    options = {"dropout": 0, "initializer_range": 0.2}  # large enough for attention to matter
    plain = tiny.qa_model(kind, **options).to(CUDA)
    model = SpanModel(tiny.qa_model(kind, **options)).to(CUDA)
    windows = long_and_short_windows(kind)
    wanted = toy.plain_loss(windows, plain)
    wanted.backward()

    objective = Objective(ObjectiveSettings(), on_card(precision))
    objective.backward(model, windows, len(windows))
    found = flat(toy.gradients(model))
    assert objective.report()["loss"] == pytest.approx(wanted.item(), rel=allowed)
    assert gap(found, flat(toy.gradients(plain))) < allowed


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_half_precision_takes_the_flash_kernel_once_a_layer(precision):
    if torch.cuda.get_device_capability() < (8, 0):
        pytest.skip("this card has no flash attention")
    learner = toy.algorithm("multitask", hardware=on_card(precision))
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profiler:
        learner.update(0, 1)
    calls = {event.key: event.count for event in profiler.key_averages()}
    assert calls["aten::_flash_attention_forward"] == tiny.LAYERS
    assert "aten::scaled_dot_product_attention" not in calls


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_attention_dropout_uses_one_mask_forward_and_backward(dtype):
    """The output is linear in the values, so <gradient, values> must equal the output's sum."""
    torch.manual_seed(0)
    batch = collate(long_and_short_windows("bert"), CUDA)
    shape = (3, 1, sum(batch.lengths), 2, 16)
    query, key, value = torch.randn(shape, device=CUDA, dtype=dtype).transpose(2, 3)
    value = value.clone().requires_grad_()

    def attend(p):
        options = {"packed": batch, "second_order": False, "dropout": p}
        return kernels.packed_attention(None, query, key, value, None, **options)[0].float()

    dropped = attend(0.5)
    (dropped * dropped.detach()).sum().backward()
    assert gap(dropped.detach(), attend(0.0).detach()) > 0.3
    found = (value.grad.float() * value.detach().float()).sum().item()
    assert found == pytest.approx(dropped.square().sum().item(), rel=0.01)


@pytest.mark.parametrize("name", toy.ALGORITHMS)
def test_an_update_equals_the_cpus(name):
    options = {"dropout": 0, "optimiser": "sgd", "lr": 0.05, "outer_optimiser": "sgd"}
    options |= {"outer_lr": 0.1, "length_penalty": 1}
    start = flat(toy.algorithm(name, **options).model.weights())
    on_cpu, on_gpu = (
        flat(toy.train(toy.algorithm(name, hardware=hardware, **options), 2)).cpu() - start
        for hardware in (toy.CPU, on_card("fp32"))
    )
    assert gap(on_gpu, on_cpu) < 0.01


@pytest.mark.parametrize(("name", "precision"), RUNS)
def test_each_algorithm_learns(name, precision):
    options = {"batch_size": 8, "lr": 3e-3} | ({"outer_lr": 5e-3} if "maml" in name else {})
    learner = toy.algorithm(name, hardware=on_card(precision), **options, **toy.EVERY_LOSS)
    toy.train(learner, 1)
    before = learner.objective.report()["span_loss"]
    toy.train(learner, 50)
    learner.objective.report()
    toy.train(learner, 1)
    assert learner.objective.report()["span_loss"] < before / 2
    assert all(weight.is_cuda for weight in learner.model.parameters())


@pytest.mark.parametrize("adversary", ["cls", "sequence"])
# In fp16, each backward pass waits to learn whether it overflowed.
@pytest.mark.parametrize(("name", "precision"), [run for run in RUNS if run[1] != "fp16"])
def test_a_step_never_waits_for_the_device(name, precision, adversary):
    options = toy.EVERY_LOSS | {"adversary": adversary, "discriminator_refresh": 1}
    learner = toy.algorithm(name, hardware=on_card(precision), micro_batch_size=3, **options)
    toy.train(learner, 2)
    torch.cuda.set_sync_debug_mode("error")
    try:
        toy.train(learner, 2)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert math.isfinite(learner.objective.report()["loss"])


@pytest.mark.parametrize(("name", "precision"), RUNS)
def test_a_resumed_run_follows_the_unbroken_one(name, precision, tmp_path):
    """Not bit for bit: CUDA adds gradients up in no fixed order."""

    def loop():
        learner = toy.algorithm(name, hardware=on_card(precision), **toy.EVERY_LOSS)
        return TrainingLoop(
            learner, 6, LoopSettings(log_every=1, checkpoint_every=3), [toy.Recorder(tmp_path)]
        )

    unbroken = loop()
    unbroken.run()
    resumed = loop()
    resumed.load_state_dict(resumed.callbacks[0].checkpoint(3))
    halfway = flat(resumed.model.weights())
    resumed.run()
    for found, wanted in zip(
        resumed.callbacks[0].lines, unbroken.callbacks[0].lines[3:], strict=True
    ):
        assert found["tokens"] == wanted["tokens"]
        assert found["loss"] == pytest.approx(wanted["loss"], rel=2e-3)
    moves = [flat(run.model.weights()) - halfway for run in (resumed, unbroken)]
    assert gap(*moves) < 0.1


def test_the_reader_answers_as_on_the_cpu(tiny_model):
    questions = toy.examples(count=12)
    on_cpu, on_gpu, mixed = (
        list(Reader.load(tiny_model, device=device, precision=precision).answer_all(questions))
        for device, precision in (("cpu", "fp32"), ("cuda", "fp32"), ("cuda", "auto"))
    )
    assert [(a.start, a.end) for a in on_gpu] == [(a.start, a.end) for a in on_cpu]
    assert [a.confidence for a in mixed] == pytest.approx([a.confidence for a in on_cpu], rel=0.05)


@pytest.mark.parametrize(("precision", "allowed"), [("fp32", 0.01), ("bf16", 0.1)])
def test_a_compiled_episode_equals_the_eager_one(precision, allowed):
    options = {"dropout": 0, "optimiser": "sgd", "lr": 0.05, "hardware": on_card(precision)}
    options |= {"tasks_per_episode": 1, "inner_steps": 1}
    eager, compiled = (toy.algorithm("reptile", **options) for _ in range(2))
    compiled.model.compile_training(toy.WINDOWS.window_tokens)
    start = flat(eager.model.weights())
    assert gap(*(flat(toy.train(each, 1)) - start for each in (compiled, eager))) < allowed


@pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16"])
def test_a_table_is_learned_on_the_card(tiny_model, precision):
    how = {"device": "cuda", "precision": on_card(precision).precision, "keep": False}
    table = extract(
        pile.texts(range(32)), pile.FIELDS, pile.rows(range(20)), model=tiny_model, **how
    )
    assert score_table(pile.rows(range(20, 32)), table)["all"]["f1"] > 85
