"""What a head believes before it has seen a label: its features, and a Gaussian on its weights."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from metaqa.heads.spans import Array

# In the order of `TRAITS` and of `ROLES`. They were chosen on the validation tasks.
TRAIT_MEAN = (0.25, 0.25, 0.0, 0.0, 0.0, 0.0)
TRAIT_SPREAD = (0.05, 0.1, 1.5, 1.0, 1.0, 0.3)
_ROLE_SPREAD = (8.0, 8.0, 16.0, 0.8, 5.6, 5.6, 8.0)  # over the root of the number of features
_USUAL_LABELS = 4


@dataclass(frozen=True, eq=False)
class Prior:
    """A token's features are its states, standardised as z, and then their mixtures z @ mixing.

    The mixtures are the directions in which heads are expected to lie.
    """

    layers: tuple[int, ...]
    centre: np.ndarray  # [states]
    scale: np.ndarray  # [states]
    mixing: np.ndarray  # [states, hidden]
    mean: np.ndarray  # [weights]
    spread: np.ndarray  # [weights]
    tempering: np.ndarray  # [3]: see `tempered`
    prototypes: bool = False  # it is for a prototypical network, and not for the solver

    @classmethod
    def plain(cls, layers: Sequence[int], states: np.ndarray) -> "Prior":
        """For any reader. It trusts the reader's own scores a little, and knows nothing else.

        `states` are a few tokens' to standardise by. Their median variance steadies the others.
        """
        width, variance = states.shape[1], states.var(0, dtype=np.float32)
        typical = np.median(variance.reshape(len(layers), -1), 1).repeat(width // len(layers))
        spread = np.tile(role_spread(width), width)
        return cls(
            tuple(layers),
            states.mean(0, dtype=np.float32),
            np.sqrt((variance + typical) / 2).clip(1e-6),
            np.zeros((width, 0), np.float32),
            np.concatenate([TRAIT_MEAN, np.zeros(len(spread))]),
            np.concatenate([TRAIT_SPREAD, spread]),
            np.zeros(3),
        )

    def features(self, states: np.ndarray) -> np.ndarray:
        standard = (states.astype(np.float32) - self.centre) / self.scale
        return np.hstack([standard, standard @ self.mixing])

    def on_states(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A matrix and a bias that give of the states what `weights` give of their features."""
        direct, mixed = np.split(weights, [len(self.centre)])
        matrix = (direct + self.mixing @ mixed) / self.scale[:, None]
        return matrix, -self.centre @ matrix


def role_spread(width: int) -> np.ndarray:
    """The plain prior's, for each role, on standardised states of this width."""
    return np.asarray(np.array(_ROLE_SPREAD) / np.sqrt(width))


def tempered(tempering: Array, labels: int) -> tuple[Array, Array]:
    """Factors on the prior's spread, and on the fitted weights, for this many labels.

    The second makes up for a fit's being surer of itself than few labels warrant.
    """
    more = float(np.log(labels / _USUAL_LABELS))
    return np.e ** (tempering[0] * more), np.e ** (tempering[1] + tempering[2] * more)
