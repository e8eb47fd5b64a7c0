"""From a formula and its data to the arrays and the layout of a model."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fregre.curves import FData
from fregre.curves.labels import RowLabels, count_rows
from fregre.curves.pairing import pair
from fregre.design.classes import find_classes
from fregre.design.data import Call, Data
from fregre.design.formula.coding import learn_covariate, read_numbers
from fregre.design.formula.lookup import Lookup
from fregre.design.formula.points import align_constants
from fregre.design.formula.reader import FormulaReader
from fregre.design.formula.right_side import RightSide, split_factor
from fregre.design.formula.rows import CompleteRows, pair_variables, require_rowwise, samples_of
from fregre.design.formula.syntax import Atom, Syntax, from_name, parse_formula
from fregre.design.formula.tree import Node, Values, sample_of, sample_rows, split_at_learning
from fregre.design.layout import Ncomp
from fregre.design.limits import MAX_GRAM_ORDER, check_coefficients, check_curves
from fregre.design.numbers import as_column, is_numeric, read_weights
from fregre.design.tables import as_curves, column_named, is_curves
from fregre.numerics.bases import BASES
from fregre.numerics.bases.basis import Basis


def read_formula(
    formula: str,
    data: Any,
    ncomp: Ncomp,
    scope: Mapping[str, Any],
    *,
    basis: Basis = BASES["fpc"],
    groups: Any = None,
    weights: Any = None,
    takes_classes: bool = False,
) -> Call:
    """Check a formula call and lay out its model.

    `data` is a DataFrame, a dict, an FData or None, and `scope` holds the caller's variables.
    `ncomp` and `basis` are for the functional terms that have none of their own. `groups` and
    `weights` have a value for each row, or name a column.
    """
    syntax = parse_formula(formula)
    lookup = Lookup(data, scope, syntax, {"groups=": groups, "weights=": weights})
    response = lookup.bind(syntax.response.expression)
    atoms = _atoms_of(syntax, lookup, response)
    trees = [lookup.bind(atom.expression) for atom in atoms]
    loaded, labels = _load_variables(lookup)
    response, *trees = (align_constants(tree, loaded) for tree in (response, *trees))
    response, factor = split_factor(response, loaded)
    model = RightSide(loaded, lookup.n, basis, ncomp)
    model.read(syntax, atoms, trees)
    metadata = (value.metadata for value in loaded.values() if isinstance(value, FData))
    columns = (lookup.table.scalars(), *(table for table in metadata if table is not None))

    splits = [split_at_learning(functional.curves) for functional in model.functionals.values()]
    fixed = [inner for inner, _ in splits]
    scalars = [*(tree for tree, _ in model.covariates.values()), response]
    values = {name: model.values[name] for tree in (*fixed, *scalars) for name in tree.variables}
    for tree in fixed:
        _check_size(tree, values, lookup.n)
    rows = CompleteRows(lookup.n, values, training=True, labels=labels)
    if isinstance(weights, str):
        loaded["weights="] = pair("weights", column_named(columns, "weights", weights), labels)
    if weights is not None:
        weights = read_weights(loaded["weights="], lookup.n, labels)
        rows.drop({"weights": np.isnan(weights)})
    rows.drop_missing_cells([*fixed, *scalars])
    rows.add_curves(fixed)
    *learned, response = rows.add_scalars(scalars)
    _require_usable(rows, [*fixed, *learned, response])

    left, cells = syntax.response.text, rows.scalars[-1]
    if cells.ndim != 1:
        raise ValueError(f"The response {left} must be one number for each row.")
    levels = learn_covariate(left, response, cells, factor, 0)[0].levels if factor else None
    classes = find_classes(left, cells, takes_classes, levels, lookup.variables.get(response.text))
    y = classes.encode(cells) if classes else read_numbers(left, cells)
    layout, covariates, steps = model.lay_out(rows, [steps for _, steps in splits], learned)
    raw = {name: value for name, value in values.items() if isinstance(value, FData)}
    labelled = response.text if classes else None
    reader = FormulaReader(
        tuple(fixed),
        tuple(curves.shape[1] for curves in rows.curves),
        steps,
        covariates,
        response,
        {name: np.array(curves.argvals, np.float64) for name, curves in raw.items()},
        tuple(name for name, value in values.items() if is_numeric(value) and name != labelled),
        tuple(lookup.frames),
        references={name: curves.references for name, curves in raw.items()},
        classes=classes,
    )
    matrices = tuple(curves.data for curves in rows.curves)
    weights = weights if weights is None else weights[rows.positions]
    arrays = Data(matrices, rows.encode(covariates), y, weights, nclasses=len(classes or ()))
    # The index of a DataFrame names the rows better than the default ids of a curves column do.
    named = [name for name in reader.predictors if isinstance(lookup.variables[name], FData)]
    named = [lookup.curves_name or ""] if isinstance(lookup.table.rows, pd.DataFrame) else named
    samples = samples_of(rows, arrays, labels, map(loaded.get, named))
    origins = {name: curves.origin for name, curves in raw.items() if curves.origin}
    call = Call(layout, samples, reader, left, formula, columns, origins)
    return call.with_groups(loaded["groups="])


def _atoms_of(syntax: Syntax, lookup: Lookup, response: Node) -> list[Atom]:
    """The atoms that are spelled out, then those that "." stands for."""
    names = lookup.dot_names() if syntax.has_dot else []
    check_coefficients(0, {'the columns that "." stands for': len(names)})
    return [*syntax.atoms, *(Atom(from_name(k), k) for k in names if k not in response.variables)]


def _check_size(tree: Node, values: Values, n: int) -> None:
    """Refuse curves that are too large before any step has run on them all."""
    for source in (values[name] for name in tree.variables):
        if isinstance(source, FData) and source.shape[1] > MAX_GRAM_ORDER:
            width = tree.curves(sample_of(tree, values), len(sample_rows(n))).shape[1]
            check_curves(source.data, width)


def _require_usable(rows: CompleteRows, trees: Sequence[Node]) -> None:
    if not len(rows):
        gaps = ", ".join(f"{name} ({count} rows)" for name, count in rows.gaps.items())
        raise ValueError(
            f"None of the {rows.total} rows is complete. Values are missing in: {gaps or 'none'}. "
            "Remove empty columns from the formula, or fill points of curves with fill_missing()."
        )
    for tree, whole in zip(trees, [*rows.curves, *rows.scalars], strict=True):
        require_rowwise(tree, rows.values, whole)


def _load_variables(lookup: Lookup) -> tuple[dict[str, Any], RowLabels]:
    """Every row variable as curves or a column, and the groups and weights, in one row order."""
    given = {name: value for name, value in lookup.variables.items() if name not in lookup.frames}
    curves = {name: as_curves(value) for name, value in given.items() if is_curves(value)}
    with_rows = [name for name, value in lookup.arguments.items() if count_rows(value)]
    outside = {name: lookup.labels.get(name) for name in (*lookup.outside, *with_rows)}
    values = {**lookup.variables, **curves, **lookup.arguments}
    values, labels = pair_variables(lookup.table, values, outside, lookup.n)
    return values | {name: as_column(values[name]) for name in given if name not in curves}, labels
