"""Datasets as tasks: reading, aligning, augmenting and sampling them."""
