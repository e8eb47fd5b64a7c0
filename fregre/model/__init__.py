"""The fits, their result and the choice of components."""

__all__: list[str] = []
