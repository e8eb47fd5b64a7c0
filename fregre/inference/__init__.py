"""Bootstrap bands, prediction intervals, tests and influence."""

__all__: list[str] = []
