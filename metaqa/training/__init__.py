"""The training loop, its callbacks, the objective and the algorithms."""

from functools import partial

from metaqa._compat import _old_name

__getattr__ = partial(_old_name, __name__)
