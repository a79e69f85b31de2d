"""The commands. Each is both `python -m runners.NAME` and `metaqa NAME`."""
