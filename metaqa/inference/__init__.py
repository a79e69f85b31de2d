"""Answering questions: the Reader, its back ends and span decoding."""
