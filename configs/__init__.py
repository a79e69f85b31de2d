"""The presets, as TOML files. The library finds them by path, and never imports this."""

from functools import partial

from metaqa._compat import _old_name

__getattr__ = partial(_old_name, __name__)
__all__ = ["Config", "FinetuneConfig", "MetaConfig", "MultitaskConfig"]
__all__ += ["flatten", "preset_names", "resolve"]
