"""The rows of a formula: pairing its variables, and evaluating it on the complete rows."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import repeat
from operator import or_
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from fregre.curves import FData
from fregre.curves.labels import RowLabels, count_rows, labels_in_dict, take_rows
from fregre.curves.steps import STEPS
from fregre.design.data import Data, Samples
from fregre.design.finite import finite_rows
from fregre.design.formula.coding import Covariate
from fregre.design.formula.functions import FILLS_GAPS, NOT_ROWWISE
from fregre.design.formula.tree import Code, Node, Values, Variable, sample_rows, some_values
from fregre.design.numbers import is_numeric, missing_cells
from fregre.design.tables import (
    Table,
    pair_inputs,
    sample_ids,
)
from fregre.numerics.arrays import Array, Mask, Rows
from fregre.numerics.linalg.blocks import is_lazy, row_blocks
from fregre.numerics.sharing import is_sharing, shared

_MISSING_VALUE_TOOLS = re.compile(
    r"\b(fillna|is\.?na|isnull|notna|notnull|isnan|isfinite|nan_to_num)\("
)
_MAKES_MISSING = re.compile(r"\.(where|mask|replace)\(|coerce")
# This leaves room for single precision, whose sums depend on the shape of the matrix.
_TOLERANCE = 1e-5


@dataclass
class CompleteRows:
    """The values of variables and atoms, from which rows with missing values are dropped."""

    total: int
    values: Values
    training: bool
    labels: RowLabels = field(default=RowLabels(None))  # of all rows given, for errors
    curves: list[FData] = field(default_factory=list)
    scalars: list[Any] = field(default_factory=list)  # the cells of each covariate
    gaps: dict[str, int] = field(default_factory=dict)  # the rows dropped for each name

    def __post_init__(self) -> None:
        self.positions: Rows | range = range(self.total)  # among all rows given

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def mask(self) -> Mask | None:
        """The complete rows among all rows given; None if they all are."""
        return None if len(self) == self.total else np.isin(np.arange(self.total), self.positions)

    def drop(self, missing: Mapping[str, Any]) -> bool:
        """Leave out the rows in which anything is missing, and say whether there were any."""
        gaps = {name: int(mask.sum()) for name, mask in missing.items() if mask.any()}
        if gaps:
            self.gaps |= gaps
            kept = np.flatnonzero(~np.any(list(missing.values()), axis=0))
            taken = {id(v): take_rows(v, kept) for v in self.values.values()}
            self.values = {name: taken[id(value)] for name, value in self.values.items()}
            self.curves = [taken[id(fd)] if id(fd) in taken else fd[kept] for fd in self.curves]
            self.scalars = [cells[kept] for cells in self.scalars]
            self.positions = np.arange(self.total)[self.positions][kept]
        return bool(gaps)

    def drop_missing_cells(self, trees: Sequence[Node]) -> None:
        """Drop the rows with a missing cell, except for expressions that handle missing values."""
        names = dict.fromkeys(
            name for t in trees if not _handles_missing(t) for name in t.variables
        )
        columns = [name for name in names if len(self.values[name].shape) == 1]
        self.drop({name: _gaps_in(self.values[name], not self.training) for name in columns})
        for name in columns if self.training else ():
            self._require_missing(Variable(name), self.values, _gaps_in(self.values[name]))

    def add_curves(self, trees: Sequence[Node], keep_gaps: bool = False) -> None:
        """Evaluate curves expressions, and drop the rows in which they have a missing point."""
        if len(self):
            self.curves = [self._preprocess(tree) for tree in trees]
            pairs = () if keep_gaps else zip(trees, self.curves, strict=True)
            self.drop({tree.text: self.find_gaps(tree, self.values, fd) for tree, fd in pairs})

    def _preprocess(self, tree: Node) -> FData:
        """The curves of an expression. For several responses, each row is computed once."""
        is_large = any(is_lazy(getattr(self.values[v], "data", None)) for v in tree.variables)
        if not (self.training and is_sharing() and tree.operands) or is_large:
            return tree.curves(self.values, len(self))
        done: dict[int, tuple[FData, int]] = shared(("preprocessed", tree.text), dict)
        if len(new := np.flatnonzero([row not in done for row in self.positions])):
            curves = tree.curves(some_values(tree, self.values, new), len(new))
            done |= {self.positions[row]: (curves, j) for j, row in enumerate(new)}
        rows = [done[row] for row in self.positions]
        first = rows[0][0]
        return FData(np.array([each.data[j] for each, j in rows]), first.argvals, None, first.names)

    def add_scalars(self, trees: Sequence[Node]) -> Sequence[Node]:
        """Evaluate covariates, drop the rows where they are missing, and return learned trees."""
        learned = trees
        # If an expression marks rows as missing, everything is learned again without those rows.
        for _ in range(2 if self.training else 1):
            n = len(self)
            if not (n and trees):
                break
            if self.training:
                learned, results = zip(*(tree.learn(self.values, n) for tree in trees), strict=True)
            else:
                results = tuple(tree.evaluate(self.values) for tree in trees)
            self.scalars = [t.as_cells(value, n) for t, value in zip(trees, results, strict=True)]
            pairs = zip(learned, self.scalars, strict=True)
            gaps = {t: _gaps_in(cells) for t, cells in pairs if not isinstance(t, Variable)}
            for tree, mask in gaps.items():
                self._require_missing(tree, self.values, mask)
            if not self.drop({tree.text: mask for tree, mask in gaps.items()}):
                break
        return learned

    def find_gaps(self, tree: Node, values: Values, curves: FData) -> Mask:
        """The curves that are not finite. In training, only a missing point may be the cause."""
        gaps = ~finite_rows(curves.data)
        self._require_missing(tree, values, gaps, curves.shape[1])
        return gaps

    def _require_missing(self, tree: Node, values: Values, gaps: Mask, width: int = 1) -> None:
        """Refuse training rows whose value is not finite although none of their data is missing."""
        if self.training and gaps.any():
            suspects = np.flatnonzero(gaps)
            for block in row_blocks(len(suspects), width):
                self._trace(tree, some_values(tree, values, suspects[block]), suspects[block])

    def _trace(self, node: Node, values: Values, rows: Rows, used: Any = True) -> Any:
        """Follow NaN and inf to the function that made them, and give the rows that have them.

        Only the `used` cells count, so that ``ifelse(w > 0, log(w), NA)`` is no error.
        """
        value = node.evaluate(values)
        if not node.variables:
            return isinstance(value, float) and np.isnan(value)  # NA was written on purpose.
        if count_rows(value) != len(rows):
            return reduce(or_, (self._trace(each, values, rows) for each in node.operands))
        cells = np.asarray(value.data if isinstance(value, FData) else value).reshape(len(rows), -1)
        infinite = np.isinf(cells) & used if is_numeric(cells) else np.zeros(cells.shape, bool)
        bad = (pd.isna(cells) & used) | infinite
        affected = bad.any(axis=1)
        if not affected.any():
            return affected
        masks = [affected[:, None]] * len(node.operands)
        if node.function == "ifelse" and not node.keywords:
            test = np.asarray(node.operands[0].evaluate(values), float).reshape(len(rows), -1)
            masks = [bad, bad & (np.abs(test) > 0), bad & (test == 0)]
        traced = map(self._trace, node.operands, repeat(values), repeat(rows), masks)
        inherited = reduce(or_, traced, not node.operands or _makes_missing(node))
        for row, column in np.argwhere(infinite | (bad & (affected > inherited)[:, None]))[:1]:
            self._refuse(node, values, cells[row, column], rows[row], column)
        return affected

    def _refuse(self, node: Node, values: Values, cell: Any, row: int, column: int) -> NoReturn:
        curves = node.on_grid(node.evaluate(values), values)
        finding = "is NaN" if pd.isna(cell) else f"is {cell}"
        if isinstance(curves, FData) and any(isinstance(v, FData) for v in values.values()):
            finding += f" at grid value {curves.argvals[column]:g}"
        if node.function in STEPS and STEPS[node.function].failure and pd.isna(cell):
            finding = f"fails on a curve that {STEPS[node.function].failure},"
        raise ValueError(
            f"{node.title} {finding} in {self.labels.describe(self.positions[row])}. Correct the "
            "data of that row, or set them to NaN to leave the row out. A formula can do so too, "
            "as in log(ifelse(w > 0, w, NA))."
        )

    def encode(self, covariates: Sequence[Covariate]) -> Array:
        """The (n, q) columns of every covariate in turn."""
        if not (covariates and len(self)):
            return np.empty((len(self), sum(covariate.width for covariate in covariates)))
        return np.hstack([c.encode(x) for c, x in zip(covariates, self.scalars, strict=False)])


def _gaps_in(cells: Any, infinite: bool = True) -> Any:
    """The rows with a missing cell, or by default also an infinite one."""
    gaps = ~np.isfinite(cells) if infinite and is_numeric(cells) else missing_cells(cells)
    return gaps if gaps.ndim == 1 else gaps.any(axis=1)


def _makes_missing(node: Node) -> bool:
    """Whether it is a function whose purpose may be to mark values as missing."""
    is_pandas = isinstance(node, Code) and _MAKES_MISSING.search(node.text) is not None
    return is_pandas or node.function == "ifelse"


def _handles_missing(tree: Node) -> bool:
    """Whether an expression may be given missing cells.

    The built-in functions propagate them as R does, whereas the user's code might hide them.
    """
    is_built_in = not any(isinstance(node, Code) for node in tree.walk())
    fills_gaps = is_built_in and any(node.function in FILLS_GAPS for node in tree.walk())
    return fills_gaps or bool(tree.operands and _MISSING_VALUE_TOOLS.search(tree.text))


def require_rowwise(node: Node, values: Values, whole: Any) -> None:
    """Refuse an expression whose value for one row depends on the other rows.

    Code that centres or ranks whatever it is given would fit well and predict wrongly. To find it,
    the learned tree is evaluated on each half of the rows and on one row, and compared to `whole`.
    """
    has_curves = any(isinstance(values[name], FData) for name in node.variables)
    is_known = not any(isinstance(n, Code) or n.function in NOT_ROWWISE for n in node.walk())
    # With as many points as rows, NumPy may have broadcast a column along the grid of the curves.
    if is_known and node.variables and not (has_curves and len(node.variables) > 1):
        return
    rows = sample_rows(len(whole)) if has_curves else np.arange(len(whole))
    for part in filter(len, (rows[::2][::-1], rows[1::2], rows[-1:])):
        some, cause = some_values(node, values, part), None
        try:
            if isinstance(whole, FData):
                found, expected = node.curves(some, len(part)).data, whole.data[part]
            else:
                found, expected = node.as_cells(node.evaluate(some), len(part)), whole[part]
            if _agree(np.asarray(found), np.asarray(expected)):
                continue
        except (TypeError, ValueError) as error:
            # Code that cannot handle a single row raises at predict too, so no result is wrong.
            if len(part) == 1:
                continue
            cause = error
        remedy = "center(), scale(), poly() or a summary such as x.mean()"
        remedy = "fdata_cen(), scale() or msc()" if isinstance(whole, FData) else remedy
        raise ValueError(
            f"{node.title} gives a row another value when other rows come with it, so predictions "
            f"would be wrong. Use {remedy}, which are learned from the training rows and "
            "replayed, or compute the values before the fit."
        ) from cause


def _agree(found: np.ndarray, expected: np.ndarray) -> bool:
    if found.shape != expected.shape:
        return False
    if is_numeric(found) and is_numeric(expected):
        size = np.abs(expected[np.isfinite(expected)]).max(initial=0)
        return np.allclose(found, expected, rtol=0, atol=_TOLERANCE * size, equal_nan=True)
    present = ~pd.isna(expected)
    return np.array_equal(present, ~pd.isna(found)) and np.array_equal(
        found.astype(object)[present], expected.astype(object)[present]
    )


def pair_variables(
    table: Table, values: Values, outside: Mapping[str, RowLabels | None], n: int
) -> tuple[dict[str, Any], RowLabels]:
    """All values in one row order: the table's, else that of the first curves.

    `outside` names the values that are not in the table. It gives their labels where those are not
    attached to the value itself.
    """
    names = [name for name in values if name in outside]
    if not names:
        return dict(values), replace(table.labels, count=n, columns=None)
    names.sort(key=lambda name: not isinstance(values[name], FData))
    inputs = {name: values[name] for name in names}
    known = {name: labels for name, labels in outside.items() if labels is not None}
    if table.rows is None:
        from_ids = labels_in_dict({**table.source, **inputs})
        known = {k: from_ids[k] for k in names if k in from_ids and k in table.source} | known
    else:
        inputs = {"the data": table.labels, **inputs}
    paired, labels = pair_inputs(inputs, known)
    return {**values, **{name: paired[name] for name in names}}, labels


def samples_of(rows: CompleteRows, data: Data, labels: RowLabels, named: Iterable[Any]) -> Samples:
    """The rows that were read. Without ids they get those of the first FData in `named`."""
    curves = next((value for value in named if isinstance(value, FData)), None)
    return Samples(data, rows.mask, labels.own_index, sample_ids(labels, curves), labels)
