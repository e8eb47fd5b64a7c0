"""A progress bar that appears only once work has lasted a second."""

import sys
from collections.abc import Iterable
from typing import TypeVar

Item = TypeVar("Item")


def with_progress(
    items: Iterable[Item], label: str, *, show: bool, total: int | None = None
) -> Iterable[Item]:
    """Yield `items`, with a bar if `show` is true and there is a standard error."""
    if not show or sys.stderr is None or getattr(sys.stderr, "closed", False):
        return items
    from tqdm import tqdm

    return tqdm(items, desc=label, total=total, delay=1.0, leave=False)
