"""The presets, as TOML files. The library finds them by path, and never imports this."""

from pkgutil import extend_path

# Or we would hide a user's own configs/ folder that has no __init__.py.
__path__ = extend_path(__path__, __name__)
