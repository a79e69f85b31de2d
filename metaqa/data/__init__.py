"""From files and rows to examples, windows, tasks and the sampler that draws from them."""

from functools import partial

from metaqa._compat import _old_name

__getattr__ = partial(_old_name, __name__)
