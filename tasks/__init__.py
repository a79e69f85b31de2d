"""What to learn on: the RobustQA benchmark, and the built-in sample."""

import metaqa._compat  # noqa: F401
