"""Adapting a reader to a few labels: the `Adapter` contract, and the ways to meet it."""
