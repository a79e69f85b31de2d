"""The commands. Each is both `python -m runners.NAME` and `metaqa NAME`."""

from pkgutil import extend_path

# Or we would hide a user's own runners/ folder that has no __init__.py.
__path__ = extend_path(__path__, __name__)
