"""The presets, as TOML files. The library finds them by path, and never imports this."""

from functools import partial
from pkgutil import extend_path

from metaqa._compat import _old_name

__getattr__ = partial(_old_name, __name__)
__all__ = ["Config", "FinetuneConfig", "MetaConfig", "MultitaskConfig"]
__all__ += ["flatten", "preset_names", "resolve"]

# Or we would hide a user's own configs/ folder that has no __init__.py.
__path__ = extend_path(__path__, __name__)
