"""Kernel ridge regression on views of curves, and averages of such models."""
