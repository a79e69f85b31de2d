"""Edited copies of training questions."""

from metaqa.data.augmentation.copies import augment

__all__ = ["augment"]
