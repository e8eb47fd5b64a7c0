"""A progress bar that appears only once work has lasted a second."""

from collections.abc import Iterable
from typing import TypeVar

Item = TypeVar("Item")


def with_progress(
    items: Iterable[Item], label: str, *, show: bool, total: int | None = None
) -> Iterable[Item]:
    """Yield `items`, with a bar on standard error unless `show` is false."""
    if not show:
        return items
    from tqdm import tqdm

    return tqdm(items, desc=label, total=total, delay=1.0, leave=False)
