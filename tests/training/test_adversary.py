import pytest
import torch

from metaqa.modeling.batching import collate
from metaqa.settings import AdversarySettings
from metaqa.settings.layers import resolve
from metaqa.training.adversary import Adversary
from tests import toy

VARIANTS = ["cls", "sequence"]


def copied(module):
    return {name: value.clone() for name, value in module.state_dict().items()}


@pytest.mark.parametrize("variant", VARIANTS)
def test_each_side_changes_only_its_own_weights(variant):
    learner = toy.algorithm("multitask", adversary=variant, span_weight=0, adversary_weight=1)
    toy.train(learner, 1)
    objective, model = learner.objective, learner.model
    discriminator = objective.adversary.discriminator
    before = copied(model), copied(discriminator)

    objective.backward(model, toy.windows(), 9)
    assert not toy.gradients(discriminator)
    objective.step(learner.optimiser)
    assert not toy.same(copied(model), before[0])
    assert toy.same(copied(discriminator), before[1])

    encoder = copied(model)
    objective.train_adversary(model, learner.data)
    assert not toy.gradients(model)
    assert toy.same(copied(model), encoder)
    assert not toy.same(copied(discriminator), before[1])


@pytest.mark.parametrize("name", ["multitask", "reptile"])
def test_the_discriminator_learns_the_domains_until_the_encoder_resists(name):
    def accuracy(weight):
        options = {"adversary": "sequence", "discriminator_lr": 3e-3, "discriminator_steps": 3}
        options |= {"span_weight": 0, "adversary_weight": weight, "lr": 0.02}
        learner = toy.algorithm(name, dropout=0, discriminator_refresh=4, **options)
        steps = 60 if name == "multitask" else 15
        toy.train(learner, steps)
        learner.objective.report()
        toy.train(learner, steps // 2)
        return learner.objective.report()

    watching, resisted = accuracy(0), accuracy(1)
    assert watching["discriminator_chance"] == pytest.approx(1 / 3)
    assert watching["discriminator_accuracy"] > 0.8
    assert resisted["discriminator_accuracy"] < watching["discriminator_accuracy"] - 0.2


def test_only_remembered_domains_are_classes_and_a_refresh_adds_the_rest():
    for refresh, classes in ((0, 1), (5, 3)):
        options = {"tasks_per_episode": 1, "discriminator_refresh": refresh}
        learner = toy.algorithm("reptile", adversary="cls", **options)
        toy.train(learner, 1)
        assert len(learner.objective.adversary.classes) == classes


def test_the_kl_term_can_spare_the_target_domains():
    learner = toy.algorithm("multitask", adversary="cls", adversary_in_domain_only=True)
    toy.train(learner, 1)
    adversary, batch = learner.objective.adversary, collate(toy.windows(), toy.CPU.device)
    loss = adversary.confusion_loss(adversary.features(learner.model(batch).hidden, batch), batch)
    assert (loss > 0).tolist() == [True, True, False] * 3


def test_absent_positions_are_zeros():
    learner = toy.algorithm("multitask", adversary="sequence")
    batch = collate(toy.windows(), toy.CPU.device)
    features = learner.objective.adversary.features(torch.ones(sum(batch.lengths), 32), batch)
    assert features.shape == (9, toy.WINDOWS.window_tokens * 32)
    assert (features.sum(1) / 32).tolist() == batch.lengths


@pytest.mark.parametrize(("weighing", "chance"), [("equal", 0.5), ("by-size", 0.9)])
def test_a_discriminator_that_cannot_tell_domains_apart_learns_their_weights(weighing, chance):
    torch.manual_seed(0)
    own = {"discriminator_domains": weighing, "discriminator_lr": 0.01, "discriminator_width": 8}
    settings = AdversarySettings("cls", discriminator_steps=200, **own)
    adversary = Adversary(settings, [True, True], 4, 8, toy.CPU.device, shares=[0.9, 0.1])
    adversary.remember(torch.ones(2, 4), [0, 1])
    adversary.learn()
    guess = adversary.discriminator(torch.ones(4)).softmax(-1)[0]
    assert float(guess) == pytest.approx(chance, abs=0.02)


def test_the_papers_presets_weigh_domains_by_size():
    for command, name in (
        ("meta", "paper-meta"),
        ("multitask", "alp-net"),
        ("multitask", "poster-adversarial"),
    ):
        assert resolve(command, {}, name).adversary.discriminator_domains == "by-size"
