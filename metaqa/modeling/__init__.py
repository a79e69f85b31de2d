"""The network: packed batches, kernels, hardware and frozen layers."""
