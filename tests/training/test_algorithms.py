import gc
import weakref

import pytest
import torch

from metaqa.modeling.batching import collate
from metaqa.training.algorithms import cloning, reptile
from metaqa.training.algorithms.optimisers import scheduled
from tests import toy

PLAIN_OUTER_STEP = {"outer_optimiser": "sgd", "outer_momentum": 0, "outer_schedule": "constant"}


def tensor_bytes():
    gc.collect()
    storages = (x.untyped_storage() for x in gc.get_objects() if type(x) is torch.Tensor)
    return sum({storage.data_ptr(): storage.nbytes() for storage in storages}.values())


@pytest.mark.parametrize("name", toy.ALGORITHMS)
def test_each_algorithm_learns_the_toy_task_with_every_loss(name):
    options = {"batch_size": 8, "lr": 3e-3} | ({"outer_lr": 5e-3} if "maml" in name else {})
    learner = toy.algorithm(name, **options, **toy.EVERY_LOSS)
    toy.train(learner, 50)
    held_out = toy.windower()(toy.examples(count=40, seed=1))
    batch = collate([toy.Window(held_out, row) for row in range(40)], toy.CPU.device)
    with learner.model.evaluating():
        starts = learner.model(batch).start_logits.argmax(-1)
    assert (starts == batch.starts).float().mean() > 0.9


def test_reptile_with_one_task_one_sgd_step_and_outer_step_1_is_sgd():
    options = {"dropout": 0, "optimiser": "sgd", "lr": 0.1, "outer_lr": 1} | PLAIN_OUTER_STEP
    learner = toy.algorithm("reptile", tasks_per_episode=1, inner_steps=1, **options)
    plain, data = toy.tiny.qa_model(dropout=0), toy.sampler()
    sgd = torch.optim.SGD(plain.parameters(), 0.1)
    for _ in range(3):
        toy.plain_loss(data.draw_batch(data.draw_task(), 4), plain).backward()
        sgd.step()
        sgd.zero_grad()
    toy.train(learner, 3)
    torch.testing.assert_close(learner.model.qa.state_dict(), plain.state_dict())


def test_the_outer_step_is_epsilon_times_the_mean_difference(monkeypatch):
    learner = toy.algorithm("reptile", tasks_per_episode=3, outer_lr=0.25, **PLAIN_OUTER_STEP)
    start, adapted, adapt = learner.model.weights(), [], learner._adapt

    def watched(*args):
        weights = adapt(*args)
        assert toy.same(learner.model.weights(), start)
        adapted.append([weight.detach().clone() for weight in weights])
        return weights

    monkeypatch.setattr(learner, "_adapt", watched)
    learner.update(0, 1)
    for (name, found), *tasks in zip(learner.model.trainable().items(), *adapted, strict=True):
        torch.testing.assert_close(found, torch.lerp(start[name], sum(tasks) / 3, 0.25))


def test_training_a_clone_leaves_its_parent_and_siblings_untouched():
    learner = toy.algorithm("multitask")
    start = learner.model.weights()
    trained, sibling = cloning.clone(learner.model), cloning.clone(learner.model)
    learner.objective.backward(trained, toy.windows(), 9)
    torch.optim.AdamW(trained.parameters()).step()
    assert toy.gradients(trained).keys() == start.keys()
    assert not toy.same(trained.weights(), start)
    for other in (learner.model, sibling):
        assert toy.same(other.weights(), start)
        assert not toy.gradients(other)


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("kind", ["distilbert", "roberta"])
def test_learn2learn_and_deepcopy_give_the_same_weights(monkeypatch, kind, frozen):
    def trained():
        learner = toy.algorithm("reptile", kind=kind, freeze_encoder=frozen, **toy.EVERY_LOSS)
        return cloning.cloner(), toy.train(learner, 3)

    first, real = trained()
    monkeypatch.setattr(cloning, "_learn2learn_utils", lambda: None)
    second, stand_in = trained()
    assert (first, second) == ("learn2learn", "deepcopy")
    assert toy.same(real, stand_in)


def test_memory_holds_one_clone_at_a_time(monkeypatch):
    made = []

    def watched(model):
        assert [weight() for weight in made] == [None] * len(made)
        twin = cloning.clone(model)
        made.append(weakref.ref(next(twin.parameters())))
        return twin

    monkeypatch.setattr(reptile, "clone", watched)
    learner = toy.algorithm("reptile", **toy.EVERY_LOSS)
    toy.train(learner, 2)
    assert len(made) == 4


@pytest.mark.parametrize("name", toy.ALGORITHMS)
def test_memory_stays_flat(name):
    learner = toy.algorithm(name, **toy.EVERY_LOSS)
    toy.train(learner, 2)
    before = tensor_bytes()
    toy.train(learner, 6)
    assert tensor_bytes() <= before


@pytest.mark.parametrize("name", toy.ALGORITHMS)
def test_a_frozen_encoder_stays_as_it_is(name):
    learner = toy.algorithm(name, freeze_encoder=True)
    start, end = learner.model.weights(), toy.train(learner, 2)
    changed = {key for key in start if not torch.equal(start[key], end[key])}
    assert "qa.qa_outputs.weight" in changed
    assert all("qa_outputs" in key for key in changed)


@pytest.mark.parametrize("layers", [None, 1, 0])
def test_mamls_meta_gradient_equals_finite_differences_and_first_orders_does_not(layers):
    def episode(name, shift=None):
        """The query loss after adaptation from θ + shift, and the meta-gradient there."""
        options = {"lr": 0.2, "tasks_per_episode": 1, "adapted_layers": layers}
        learner = toy.algorithm(name, dropout=0, **options)
        with torch.no_grad():
            for key, weight in learner.model.trainable().items():
                weight += shift[key] if shift else 0
        learner.outer_step = lambda *_: None
        backward = learner.objective.backward
        learner.objective.backward = lambda *args: (learner.objective.report(), backward(*args))
        learner.update(0, 1)
        return learner.objective.report()["loss"], toy.gradients(learner.model)

    second, first = episode("maml")[1], episode("fomaml")[1]
    # Along the difference of the two, where second-order terms matter most.
    size = torch.cat([(second[key] - first[key]).flatten() for key in second]).norm()
    direction = {key: (second[key] - first[key]) / size for key in second}
    up, down = (
        episode("maml", {key: step * d for key, d in direction.items()})[0]
        for step in (5e-4, -5e-4)
    )
    slope, exact, rough = (
        (up - down) / 1e-3,
        *(float(sum((g[k] * d).sum() for k, d in direction.items())) for g in (second, first)),
    )
    assert abs(exact - slope) < 0.05 * abs(rough - slope)


def test_the_schedule_rises_then_falls_and_never_reaches_0():
    rates = [scheduled(6, "linear", step, 8, warmup=0.25) for step in range(8)]
    assert rates == pytest.approx([2, 4, 6, 5, 4, 3, 2, 1])
