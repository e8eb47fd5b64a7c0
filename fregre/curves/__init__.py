"""Curves on a grid: the data object, tables in and out, preprocessing."""

__all__: list[str] = []
