"""The training loop, its callbacks, the objective and the algorithms."""
