"""Scoring answers: metrics, confidence intervals, and settings fitted to data."""
