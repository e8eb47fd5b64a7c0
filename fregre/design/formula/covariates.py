"""Scalar atoms: evaluating them, and coding numbers, bases and factors as columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from formulaic.transforms.contrasts import Contrasts, CustomContrasts, TreatmentContrasts
from formulaic.utils.sentinels import UNSET

from fregre.curves import FData
from fregre.design.formula.bound import Bound, State, require_rows
from fregre.design.formula.functions import Factor
from fregre.design.formula.terms import ScalarPart
from fregre.design.formula.values import (
    as_column,
    is_numeric,
    missing_cells,
    refuse_numbers_as_text,
)
from fregre.errors import FregreWarning, warn
from fregre.numerics.arrays import Array, Mask, Rows


@dataclass(frozen=True)
class Evaluated:
    """A scalar atom on some rows."""

    cells: Any  # a column, or an (n, k) matrix of numbers
    factor: Factor | None = None  # the settings of C() or factor()

    @property
    def missing(self) -> Mask:
        missing = missing_cells(self.cells)
        return missing if missing.ndim == 1 else np.asarray(missing.any(axis=1))

    def take(self, rows: Rows) -> "Evaluated":
        return Evaluated(self.cells[rows], self.factor)


@dataclass(frozen=True)
class Covariate:
    """A scalar atom, or the response."""

    name: str
    bound: Bound
    state: State

    def evaluate(self, values: Mapping[str, Any], n: int, learning: bool = False) -> Evaluated:
        """Its value on `n` rows."""
        result = self.bound.evaluate(values, self.state, n if learning else 0)
        if self.bound.lone_variable is not None and len(result.shape) == 1:
            return Evaluated(result)
        factor = result if isinstance(result, Factor) else None
        result = result if factor is None else factor.values
        result = getattr(result, "__wrapped__", result)
        if isinstance(result, dict):
            result = np.column_stack(list(result.values()))
        elif isinstance(result, FData):
            result = np.asarray(result.data)
        require_rows(self.name, result, n)
        if np.ndim(result) == 1 or np.shape(result)[1] == 1:
            is_read = any(result is value for value in values.values())
            cells = result if is_read and result.ndim == 1 else as_column(result)
            return Evaluated(cells, factor and replace(factor, values=None))
        if factor is not None:
            raise ValueError(f"{self.name} needs one label for each row; got {np.shape(result)}.")
        return Evaluated(np.asarray(result, dtype=np.float64))


@dataclass(frozen=True)
class NumberCoding:
    """One number, or the columns of a basis."""

    width: int
    spans_intercept: bool
    levels = None

    def encode(self, covariate: Covariate, evaluated: Evaluated) -> Array:
        numbers = as_numbers(covariate.name, evaluated.cells)
        return numbers.reshape(len(numbers), self.width)

    def part(self, name: str, start: int) -> ScalarPart:
        labels = [name] if self.width == 1 else [f"{name}[{j + 1}]" for j in range(self.width)]
        full = tuple(enumerate(labels, start))
        return ScalarPart(name, full, full[1:] if self.spans_intercept else None)


def as_numbers(name: str, cells: Any, subject: str | None = None) -> Array:
    """The cells of a column that has to be numeric. Truth values count as 0 and 1."""
    if isinstance(cells, np.ndarray) and cells.dtype == object:
        cells = as_column(cells)
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "biuf":
        return cells.astype(np.float64)
    refuse_numbers_as_text(name, cells)
    example = cells[~missing_cells(cells)][:1].tolist()
    raise TypeError(f"{subject or name} must be numeric, but holds values such as {example}.")


@dataclass(frozen=True)
class FactorCoding:
    """An indicator for each level, then any contrasts that are not among the indicators."""

    levels: tuple[str, ...]
    matrix: Array  # a row for each level
    contrasts: tuple[tuple[int, str], ...]  # columns of `matrix`, with their labels

    @property
    def width(self) -> int:
        return self.matrix.shape[1]

    def encode(self, covariate: Covariate, evaluated: Evaluated) -> Array:
        codes, distinct = _factorize(evaluated.cells)
        positions = {level: position for position, level in enumerate(self.levels)}
        if set(positions) == {"False", "True"}:
            positions |= {"0": positions["False"], "1": positions["True"]}
        labels = [level_label(cell) for cell in distinct]
        unseen = [label for label in labels if label not in positions]
        if unseen:
            columns = " and ".join(map(repr, covariate.bound.variables))
            raise ValueError(
                f"Column {columns} has the level {unseen[0]!r}, which {covariate.name} did not "
                f"have in training. Its levels are {list(self.levels)}. Leave out or relabel these "
                "rows, or fit again with samples of that level."
            )
        return self.matrix[np.array([positions[label] for label in labels], dtype=np.intp)[codes]]

    def part(self, name: str, start: int) -> ScalarPart:
        full = tuple(enumerate((f"{name}[{level}]" for level in self.levels), start))
        reduced = tuple((start + column, f"{name}[{label}]") for column, label in self.contrasts)
        return ScalarPart(name, full, reduced)


Coding: TypeAlias = NumberCoding | FactorCoding


def encode_all(
    covariates: Sequence[Covariate], codings: Sequence[Coding], scalars: Sequence[Evaluated], n: int
) -> Array:
    """The (n, q) columns of every covariate in turn."""
    triples = zip(covariates, codings, scalars, strict=True)
    blocks = [coding.encode(covariate, scalar) for covariate, coding, scalar in triples]
    return np.concatenate(blocks, axis=1) if blocks else np.empty((n, 0))


def level_label(cell: Any) -> str:
    """The text of a level. 2 and 2.0 are one level, since a missing cell turns one to the other."""
    if isinstance(cell, Real) and not isinstance(cell, bool) and cell % 1 == 0:
        return str(int(cell))  # type: ignore[call-overload]
    return str(cell).strip()


def _factorize(cells: Any) -> tuple[Rows, Sequence[Any]]:
    if len(cells) == 1:
        return np.zeros(1, dtype=np.intp), cells[:1].tolist()
    codes, distinct = pd.factorize(cells)
    return codes, distinct.tolist()


def learn_coding(name: str, evaluated: Evaluated) -> Coding:
    """Decide how an atom enters the model, from its value on the complete training rows."""
    cells, factor = evaluated.cells, evaluated.factor
    if factor is None:
        if is_numeric(cells):
            width = 1 if cells.ndim == 1 else cells.shape[1]
            return NumberCoding(width, width > 1 and np.allclose(cells.sum(axis=1), 1, 0, 1e-10))
        _require_labels(name, cells)
        factor = Factor(None)
    levels = _levels(name, cells, factor.levels)
    if len(levels) < 2:
        raise ValueError(
            f"{name} has only the level {levels[0]!r} in the complete rows, so it has no effect "
            "to estimate. Remove it from the formula."
        )
    return _code_contrasts(name, levels, factor.contrasts)


def _require_labels(name: str, cells: Any) -> None:
    """Only what is plainly a label becomes a factor without being told to."""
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
    levels = tuple(label for label in dict.fromkeys(map(level_label, order)) if label in present)
    if len(levels) < len(present):
        raise ValueError(
            f"{name} has the value {min(present.difference(levels))!r}, which is not among its "
            f"levels={order}. Add it, or leave out these rows."
        )
    return levels


def _code_contrasts(name: str, levels: tuple[str, ...], contrasts: Any) -> FactorCoding:
    count = len(levels)
    contrasts = TreatmentContrasts if contrasts is None else contrasts
    contrasts = contrasts() if callable(contrasts) else contrasts
    if isinstance(contrasts, TreatmentContrasts):
        if contrasts.base is not UNSET:
            contrasts = replace(contrasts, base=level_label(contrasts.base))
            if contrasts.base not in levels:
                raise ValueError(
                    f"The reference {contrasts.base!r} of {name} is not among its levels in the "
                    f"complete rows, {list(levels)}."
                )
        kept = contrasts.get_coding_column_names(list(levels))
        columns = tuple((levels.index(str(level)), f"T.{level}") for level in kept)
        return FactorCoding(levels, np.eye(count), columns)
    if not isinstance(contrasts, Contrasts):
        if np.ndim(contrasts) != 2 and not isinstance(contrasts, dict):
            raise TypeError(
                f"The contrasts of {name} must be such as contr.sum or Treatment('b'), or a "
                f"matrix with a row for each level; got {contrasts!r}."
            )
        contrasts = CustomContrasts(contrasts)
    if isinstance(contrasts, CustomContrasts) and len(contrasts.contrasts) != count:
        raise ValueError(
            f"The contrasts of {name} have {len(contrasts.contrasts)} rows, but its levels in the "
            f"complete rows are {list(levels)}."
        )
    coding = contrasts.get_coding_matrix(list(levels))
    template = contrasts.get_factor_format(list(levels))
    labels = [template.format(name="", field=field)[1:-1] for field in coding.columns]
    matrix = np.hstack([np.eye(count), coding.to_numpy(dtype=np.float64)])
    return FactorCoding(levels, matrix, tuple(enumerate(labels, count)))
