"""What to learn on: the benchmarks, the built-in sample, and ways to cut them into tasks."""

from pkgutil import extend_path

# Or we would hide a user's own tasks/ folder that has no __init__.py.
__path__ = extend_path(__path__, __name__)
