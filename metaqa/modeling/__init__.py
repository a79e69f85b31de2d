"""The span model: packed batches, kernels, hardware, loading and saving."""
