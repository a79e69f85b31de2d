"""Run under torchrun: trains each case, and saves this rank's weights in the given folder."""

import signal
import sys
from contextlib import suppress
from pathlib import Path

from safetensors.torch import save_file

from metaqa.errors import StoppedError
from metaqa.settings import LoopSettings
from metaqa.training.distributed import joined
from metaqa.training.loop import TrainingLoop
from tests import toy

PLAIN = {"dropout": 0, "optimiser": "sgd", "lr": 0.05, "outer_optimiser": "sgd", "outer_lr": 0.1}
PLAIN |= {"batch_size": 5, "tasks_per_episode": 3, "length_penalty": 1}  # uneven shares
CASES = {
    "plain": PLAIN,
    "idle": PLAIN | {"batch_size": 1, "tasks_per_episode": 1},
    "adversarial": toy.EVERY_LOSS,
}


def trained(name, case, world=None):
    learner = toy.algorithm(name, world=world, **CASES[case])
    weights, adversary = toy.train(learner, 3), learner.objective.adversary
    return weights | (adversary.discriminator.state_dict() if adversary else {})


def stopped_by_the_last_rank(world):
    """SIGTERM comes in step 2, long before the first line of the log."""
    learner, recorder = toy.algorithm("multitask", world=world), toy.Recorder(Path(sys.argv[1]))
    update = learner.update

    def signalled(step, steps):
        update(step, steps)
        if step == 1 and not world.is_first:
            signal.raise_signal(signal.SIGTERM)

    learner.update = signalled
    with suppress(StoppedError):
        TrainingLoop(learner, 50, LoopSettings(log_every=40), [recorder]).run()


if __name__ == "__main__":
    with joined(toy.CPU.device) as world:
        for name in toy.ALGORITHMS:
            for case in CASES:
                path = Path(sys.argv[1], f"{name}-{case}-{world.rank}")
                save_file(trained(name, case, world), path)
        stopped_by_the_last_rank(world)
