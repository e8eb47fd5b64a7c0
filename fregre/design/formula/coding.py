"""Covariates as columns: numbers as they are, factors by their indicators and contrasts."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from fregre.arguments import whole_number
from fregre.design.formula.r_functions import Baseline, Factor, r_label
from fregre.design.formula.terms import Coded, ScalarPart
from fregre.design.formula.tree import Node, restore_tree
from fregre.design.limits import check_coefficients
from fregre.design.numbers import (
    as_column,
    as_numbers,
    is_numeric,
    level_label,
    refuse_numbers_as_text,
    refuse_respellings,
)
from fregre.errors import FregreWarning, warn
from fregre.numerics.arrays import Array, Rows


@dataclass(frozen=True)
class Covariate:
    """A learned scalar atom: a number, the columns of a basis, or a factor.

    A factor has an indicator for each level, then any contrasts that are not among those.
    """

    name: str
    tree: Node
    width: int
    levels: tuple[str, ...] | None = None
    contrasts: Array | None = None  # a row for each level

    def encode(self, cells: Any) -> Array:
        """The (n, width) columns of some cells."""
        if self.levels is None or self.contrasts is None:
            return read_numbers(self.name, cells).reshape(len(cells), self.width)
        codes, distinct = _factorize(cells)
        positions = {level: position for position, level in enumerate(self.levels)}
        if set(positions) == {"False", "True"}:
            positions |= {"0": positions["False"], "1": positions["True"]}
        labels = [level_label(cell) for cell in distinct]
        unseen = [label for label in labels if label not in positions]
        if unseen:
            columns = " and ".join(map(repr, self.tree.variables))
            raise ValueError(
                f"Column {columns} has the level {unseen[0]!r}, which {self.name} did not have in "
                f"training. Its levels are {list(self.levels)}. Leave out or relabel these rows, "
                "or fit again with samples of that level."
            )
        codes = np.array([positions[label] for label in labels], dtype=np.intp)[codes]
        return np.hstack([codes[:, None] == np.arange(len(self.levels)), self.contrasts[codes]])

    def state(self) -> dict[str, Any]:
        """The covariate as JSON values and arrays."""
        levels = None if self.levels is None else list(self.levels)
        return {**vars(self), "tree": self.tree.state(), "levels": levels}

    @classmethod
    def restore(cls, state: Mapping[str, Any]) -> "Covariate":
        """The covariate that gave `state`."""
        levels = None if state["levels"] is None else tuple(state["levels"])
        tree = restore_tree(state["tree"])
        return cls(state["name"], tree, int(state["width"]), levels, state["contrasts"])


def read_numbers(name: str, cells: Any) -> Array:
    """The cells of a column that has to be numeric. Truth values count as 0 and 1."""
    refuse_numbers_as_text(name, cells)
    return as_numbers(name, cells)


def learn_covariate(
    name: str, tree: Node, cells: Any, factor: Factor | None, start: int
) -> tuple[Covariate, ScalarPart]:
    """Decide how an atom enters the model, from its cells in the complete training rows.

    Its columns begin at `start` in `Data.scalars`.
    """
    if cells.dtype == object and pd.api.types.infer_dtype(cells) == "integer":
        cells = as_column(cells)  # Large integers are objects only while some are missing.
    if factor is None and is_numeric(cells):
        width = 1 if cells.ndim == 1 else cells.shape[1]
        labels = [name] if width == 1 else [f"{name}[{j + 1}]" for j in range(width)]
        full = tuple(enumerate(labels, start))
        spans_intercept = width > 1 and np.allclose(cells.sum(axis=1), 1, 0, 1e-10)
        part = ScalarPart(name, full, full[1:] if spans_intercept else None)
        return Covariate(name, tree, width), part
    if cells.ndim != 1:
        raise ValueError(f"{name} needs one label for each row; got {cells.shape}.")
    if factor is None:
        _require_labels(name, cells)
        factor = Factor()
    levels = _levels(name, cells, factor.levels)
    check_coefficients(len(cells), {f"the levels of {name}": len(levels)})
    if not factor.is_declared:
        refuse_respellings(name, levels)
    for first in factor.firsts:
        levels = tuple(dict.fromkeys([_reference(name, levels, first), *levels]))
    if len(levels) < 2:
        raise ValueError(
            f"{name} has only the level {levels[0]!r} in the complete rows, so it has no effect "
            "to estimate. Remove it from the formula."
        )
    contrasts, columns = _contrasts(name, levels, factor.contrasts)
    full = tuple(enumerate((f"{name}[{level}]" for level in levels), start))
    reduced = tuple((start + column, f"{name}[{label}]") for column, label in columns)
    width = len(levels) + contrasts.shape[1]
    return Covariate(name, tree, width, levels, contrasts), ScalarPart(name, full, reduced)


def _factorize(cells: Any) -> tuple[Rows, Sequence[Any]]:
    if len(cells) == 1:
        return np.zeros(1, dtype=np.intp), cells[:1].tolist()
    codes, distinct = pd.factorize(cells)
    return codes, distinct.tolist()


def _require_labels(name: str, cells: Any) -> None:
    """Refuse to treat dates or misread numbers as a factor unless the formula asks for one."""
    if cells.dtype.kind in "mMc":
        raise TypeError(
            f"{name} holds {cells.dtype} values. Convert it to real numbers (days since the start, "
            f"say), or write C({name}) for a factor."
        )
    refuse_numbers_as_text(name, cells, labels_allowed=True)
    if cells.dtype == object and all(str(cell).isdigit() for cell in cells):
        warn(
            f"{name!r} holds whole numbers as text and is taken for a factor. Write C({name}) if "
            "it is one, or else convert it with pandas.to_numeric.",
            FregreWarning,
        )


def _levels(name: str, cells: Any, given: Any) -> tuple[str, ...]:
    """The levels that occur, in the order given, else a Categorical's, else sorted."""
    distinct = _factorize(cells)[1]
    present = set(map(level_label, distinct))
    if given is not None:
        order = list(given)
    elif isinstance(cells, pd.Categorical):
        order = cells.categories.tolist()
    else:
        mixed = len({isinstance(cell, str) for cell in distinct}) > 1
        order = sorted(distinct, key=level_label if mixed else None)
    labels = dict.fromkeys(_level_meant(level, present) for level in order)
    levels = tuple(label for label in labels if label in present)
    if len(levels) < len(present):
        raise ValueError(
            f"{name} has the value {min(present.difference(levels))!r}, which is not among its "
            f"levels={order}. Add it, or leave out these rows."
        )
    return levels


def _level_meant(cell: Any, levels: Collection[str]) -> str:
    """The level that a cell names. R's spelling "TRUE" and Python's "True" mean the same."""
    if (label := level_label(cell)) in levels:
        return label
    return next((level for level in levels if r_label(level) == r_label(cell)), label)


def _reference(name: str, levels: tuple[str, ...], ref: Any) -> str:
    """The level that relevel() means. In R a number is a position, counted from 1."""
    readings = {_level_meant(ref, levels)}.intersection(levels)
    if isinstance(ref, Real) and not isinstance(ref, bool) and ref in range(1, len(levels) + 1):
        readings.add(levels[int(float(ref)) - 1])
    if len(readings) != 1:
        problem = "could be a level, or a position" if readings else "is not"
        raise ValueError(
            f"The reference {ref!r} of {name} {problem} among its levels in the complete rows, "
            f"{list(levels)}. Give a level, in quotes."
        )
    return readings.pop()


def _contrasts(name: str, levels: tuple[str, ...], contrasts: Any) -> tuple[Array, Coded]:
    """The contrasts that are not indicators, and the column and label of every contrast."""
    from formulaic.transforms.contrasts import Contrasts, CustomContrasts, TreatmentContrasts
    from formulaic.utils.sentinels import UNSET

    count = len(levels)
    contrasts = TreatmentContrasts if contrasts is None else contrasts
    contrasts = contrasts() if callable(contrasts) else contrasts
    if isinstance(contrasts, Baseline):
        contrasts = TreatmentContrasts(
            levels[whole_number("base", contrasts.position, 1, count) - 1]
        )
    if isinstance(contrasts, TreatmentContrasts):
        if contrasts.base is not UNSET:
            base = _reference(name, levels, level_label(contrasts.base))
            contrasts = replace(contrasts, base=base)
        kept = contrasts.get_coding_column_names(list(levels))
        columns = tuple((levels.index(str(level)), f"T.{level}") for level in kept)
        return np.empty((count, 0)), columns
    if not isinstance(contrasts, Contrasts):
        if np.ndim(contrasts) != 2 and not isinstance(contrasts, dict):
            raise TypeError(
                f"The contrasts of {name} must be such as contr.sum or Treatment('b'), or a "
                f"matrix with a row for each level; got {contrasts!r}."
            )
        if isinstance(contrasts, pd.DataFrame) and not isinstance(contrasts.index, pd.RangeIndex):
            labelled = contrasts.rename(index=level_label)
            contrasts = labelled.loc[list(levels)] if {*labelled.index} == {*levels} else contrasts
        contrasts = CustomContrasts(contrasts)
    if isinstance(contrasts, CustomContrasts) and len(contrasts.contrasts) != count:
        raise ValueError(
            f"The contrasts of {name} have {len(contrasts.contrasts)} rows, but its levels in the "
            f"complete rows are {list(levels)}."
        )
    coding = contrasts.get_coding_matrix(list(levels))
    template = contrasts.get_factor_format(list(levels))
    labels = [template.format(name="", field=field)[1:-1] for field in coding.columns]
    return coding.to_numpy(dtype=np.float64), tuple(enumerate(labels, count))
