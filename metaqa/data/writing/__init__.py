"""Examples, predictions and sheets to files."""
