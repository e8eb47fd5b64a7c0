"""Array kernels: arrays in, frozen dataclasses out."""
