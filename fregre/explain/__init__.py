"""Explainers for every fit."""

__all__: list[str] = []
