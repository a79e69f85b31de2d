"""The commands. Each is both `python -m runners.NAME` and `metaqa NAME`."""

import metaqa._compat  # noqa: F401
