"""Saved models and exports: their folders, cards and format versions."""
