"""A whole training run: from examples and settings to a trained reader and its folder."""
