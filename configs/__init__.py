"""Training settings: a command's defaults, then presets, then flags."""

from configs.layers import flatten, preset_names, resolve
from configs.schema import Config, FinetuneConfig, MetaConfig, MultitaskConfig

__all__ = [
    "Config",
    "FinetuneConfig",
    "MetaConfig",
    "MultitaskConfig",
    "flatten",
    "preset_names",
    "resolve",
]
