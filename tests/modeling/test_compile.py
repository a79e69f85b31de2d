"""`compile` trains as the eager step does, with few graphs, and the GPU's branch needs no GPU."""

import os
from functools import partial

import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend

from metaqa import UserError
from metaqa.modeling import compiling, kernels
from metaqa.modeling.batching import collate
from metaqa.modeling.hardware import Hardware
from metaqa.training import adversary
from metaqa.training.algorithms import optimisers
from tests import tiny, toy

PLAIN = {"dropout": 0, "optimiser": "sgd", "lr": 0.05, "outer_optimiser": "sgd", "outer_lr": 0.1}


def compiled(name, **options):
    learner = toy.algorithm(name, **options)
    learner.model.compile_training(toy.WINDOWS.window_tokens)
    return learner


@pytest.fixture
def graphs(monkeypatch):
    """Counts graphs, and runs them as traced: generating their kernels takes a minute each."""
    counter = CompileCounterWithBackend("aot_eager")
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=counter))
    torch.compiler.reset()
    compiling.compile_once.cache_clear()
    yield counter
    compiling.compile_once.cache_clear()


@pytest.fixture
def meta_device(monkeypatch):
    """Tensors without values, which refuse to mix with the CPU's or to be read back.

    torch has no fused optimiser and no autocast for them.
    """
    unfused = {"fused": False, "foreach": True}
    for owner, name in (
        (optimisers, "SGD"),
        (optimisers, "AdamW"),
        (adversary.torch.optim, "AdamW"),
    ):
        kind = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, kind=kind, **k: kind(*a, **k | unfused))
    monkeypatch.setattr(Hardware, "autocast", lambda _: torch.autocast("cpu", enabled=False))
    monkeypatch.setattr(kernels, "_flash_fits", lambda _: True)
    return Hardware(torch.device("meta"))


def test_clones_share_one_graph_for_each_size_and_train_as_in_eager_mode(graphs, monkeypatch):
    monkeypatch.setattr(compiling, "_SIZES", 2)
    sizes, counts, rounded = set(), set(), compiling.round_batch

    def watched(batch, window_tokens):
        found = rounded(batch, window_tokens)
        counts.add(len(batch.token_ids))
        sizes.add(len(found.token_ids))
        return found

    monkeypatch.setattr("metaqa.modeling.model.round_batch", watched)
    options = PLAIN | toy.EVERY_LOSS
    eager, fast = toy.algorithm("reptile", **options), compiled("reptile", **options)
    torch.manual_seed(1)
    wanted = toy.train(eager, 4)
    torch.manual_seed(1)
    torch.testing.assert_close(toy.train(fast, 4), wanted, atol=1e-5, rtol=1e-4)
    assert fast.objective.report() == pytest.approx(eager.objective.report(), rel=1e-4)
    assert graphs.frame_count == len(sizes) <= 2 < 6 < len(counts)


def test_dropout_compiles_and_stays_random(graphs):
    model = compiled("multitask", kind="roberta", dropout=0.5).model
    batch = collate(toy.windows(), toy.CPU.device)
    assert not torch.equal(model(batch).start_logits, model(batch).start_logits)
    assert graphs.frame_count == 1


def test_token_counts_are_rounded_up_to_a_few_sizes():
    sampler, sizes = toy.sampler(), set()
    for _ in range(50):
        batch = collate(sampler.draw_mixed_batch(4), toy.CPU.device)
        found = compiling.round_batch(batch, 32)
        sizes.add(len(found.token_ids))
        assert found.bounds[-1] == len(found.token_ids)
        assert 0 < found.bounds.diff().min() <= found.bounds.diff().max() <= found.longest
    assert sizes <= set(range(17, 17 * 9, 17))


def test_a_padded_architecture_is_refused():
    with pytest.raises(UserError, match="not albert"):
        compiled("multitask", kind="albert")


@pytest.mark.parametrize("variant", ["cls", "sequence"])
@pytest.mark.parametrize("name", toy.ALGORITHMS)
def test_a_step_runs_on_the_meta_device_through_flash_attention(meta_device, name, variant):
    options = toy.EVERY_LOSS | {"adversary": variant, "inner_steps": 1, "tasks_per_episode": 1}
    # Learning step sizes reads them back once an episode, as optimisers take their rates as floats.
    own = {"step_size_lr": 0, "algorithm": "fomaml"} if name == "few-shot" else {}
    learner = toy.algorithm(name, **own, hardware=meta_device, batch_size=2, **options)
    learner.update(0, 2)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profiler:
        learner.update(1, 2)
    calls = {event.name() for event in profiler.profiler.kineto_results.events()}
    assert {"aten::_flash_attention_forward", "aten::_flash_attention_backward"} <= calls
    assert all(weight.is_meta for weight in learner.model.parameters())


def test_the_flash_branch_compiles_to_one_graph(meta_device, graphs):
    compiled("multitask", hardware=meta_device).update(0, 1)
    (graph,) = graphs.graphs
    assert graph.code.count("torch.ops.aten._flash_attention_forward(") == tiny.LAYERS


@pytest.mark.skipif(
    not os.environ.get("METAQA_TEST_SLOW"), reason="builds C++ for a minute or more"
)
def test_generated_kernels_train_as_the_eager_step():
    options = PLAIN | toy.EVERY_LOSS
    eager, fast = toy.algorithm("reptile", **options), compiled("reptile", **options)
    torch.manual_seed(1)
    wanted = toy.train(eager, 3)
    torch.manual_seed(1)
    torch.testing.assert_close(toy.train(fast, 3), wanted, atol=1e-5, rtol=1e-4)
