"""A response of classes: its labels, and the codes that stand for them in `Data.y`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fregre.design.numbers import (
    as_column,
    holds_numbers_as_text,
    level_label,
    refuse_numbers_as_text,
    refuse_respellings,
)
from fregre.design.stored_labels import State, restore_index, store_index
from fregre.numerics.arrays import Array

# The code and the name of any label of a new sample that no training sample had.
OTHER, OTHER_NAME = -1, "(other)"
CLASS_FITS = "For classes use fregre_glm (two classes) or fregre_auto (two or more)."


class ClassesError(TypeError):
    """The response holds classes where numbers are needed."""


@dataclass(frozen=True, eq=False)
class Classes:
    """The labels of the classes, with the types that the user gave them. Code k is `labels[k]`."""

    labels: pd.Index

    def __len__(self) -> int:
        return len(self.labels)

    def encode(self, values: Any) -> Array:
        """The code of each label: NaN where it is missing, and `OTHER` where it is unknown."""
        positions, distinct = pd.factorize(as_column(values))
        # A label may come back from a file as text: 1 as "1", and True as "TRUE" or as 1.
        codes: dict[Any, int] = {}
        for code, label in enumerate(self.labels.tolist()):
            text = level_label(label)
            spellings = (label, text, text.upper()) if isinstance(label, bool) else (label, text)
            codes |= dict.fromkeys(spellings, code)
        found = [codes.get(cell, codes.get(level_label(cell), OTHER)) for cell in distinct.tolist()]
        return np.array([*found, np.nan])[positions]

    def decode(self, codes: Array) -> np.ndarray:
        """The label of each code, and None for NaN."""
        if (codes >= 0).all():
            return self.labels.to_numpy()[codes.astype(np.intp)]
        labels = np.fromiter([*self.labels, None, OTHER_NAME], object)
        return labels[np.nan_to_num(codes, nan=len(self)).astype(np.intp)]

    def state(self) -> State | None:
        return store_index(self.labels)


def restore_classes(reader_state: Any) -> Classes | None:
    """The classes in the state of a reader, if its response has any."""
    state = reader_state.get("classes")
    return state and Classes(restore_index(state))


def find_classes(
    name: str,
    values: Any,
    are_allowed: bool,
    levels: Sequence[str] | None = None,
    source: Any = None,
) -> Classes | None:
    """The classes of a response that is text, categorical or two-valued; None for numbers.

    `levels` is the order that ``factor()`` declared. Unless classes `are_allowed`, two numbers or
    truth values stay numbers, and other labels are refused. `source` is the user's own column,
    if a formula has already turned its integers into floats.
    """
    dtype = getattr(values, "dtype", None)
    if np.ndim(values) == 0 or np.shape(values)[1:] not in ((), (1,)):
        return None
    if not are_allowed and levels is None and dtype is not None and dtype.kind in "biuf":
        return None
    cells = as_column(values)
    distinct = pd.factorize(cells)[1].tolist()
    is_declared = levels is not None or isinstance(cells, pd.Categorical)
    is_text = not is_declared and any(isinstance(cell, str) for cell in distinct)
    if not are_allowed:
        if distinct and (is_declared or (is_text and not holds_numbers_as_text(cells))):
            raise ClassesError(
                f"The response {name} holds classes, such as {distinct[0]!r}, but this fit needs "
                f"one number for each row. {CLASS_FITS}"
            )
        return None
    if not (is_declared or is_text or cells.dtype == bool or len(distinct) == 2 < len(cells)):
        return None
    if is_text:
        refuse_numbers_as_text(name, cells, labels_allowed=True)
        refuse_respellings(name, tuple(map(level_label, distinct)))
    if not 2 <= len(distinct) <= max(len(cells) // 2, 2):
        raise ValueError(
            f"The response {name} has {len(distinct)} different label(s) in {len(cells)} rows. "
            "Classification needs at least two classes, with several samples in each."
        )
    given = values if source is None else source
    if cells.dtype.kind == "f" and not isinstance(np.asarray(given).flat[0], float | np.floating):
        distinct = [int(cell) if cell.is_integer() else cell for cell in distinct]
    if levels is None and is_declared:
        levels = [level_label(category) for category in cells.categories]
    if levels is not None:
        return Classes(pd.Index(sorted(distinct, key=lambda c: levels.index(level_label(c)))))
    return Classes(pd.Index(sorted(distinct, key=level_label if is_text else None)))
