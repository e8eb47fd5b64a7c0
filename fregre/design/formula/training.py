"""From a formula and its data to the arrays and the layout of a model."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from fregre.curves import FData
from fregre.design.data import Call, Data, Samples
from fregre.design.formula.bound import Bound
from fregre.design.formula.covariates import Covariate, as_numbers, encode_all, learn_coding
from fregre.design.formula.expressions import from_name
from fregre.design.formula.functionals import (
    Functional,
    as_functional,
    describe_input,
    name_inputs,
    split_at_learning,
)
from fregre.design.formula.lookup import Lookup
from fregre.design.formula.reader import FormulaReader, Variable
from fregre.design.formula.replay import require_rowwise_covariate, require_rowwise_curves
from fregre.design.formula.rows import CompleteRows, evaluate_rows
from fregre.design.formula.syntax import Atom, Syntax, parse_formula
from fregre.design.formula.tables import pair_rows, sample_ids
from fregre.design.formula.terms import CurvesPart, ScalarPart, build_terms
from fregre.design.formula.values import as_column, as_curves, is_curves
from fregre.design.layout import Layout, Ncomp, ScalarInput


def read_formula(formula: str, data: Any, ncomp: Ncomp, scope: Mapping[str, Any]) -> Call:
    """Check a formula call and lay out its model.

    `data` is a DataFrame, a dict, an FData or None, `scope` holds the caller's variables, and
    `ncomp` is for the functional terms that have none of their own.
    """
    syntax = parse_formula(formula)
    expressions = [atom.expression for atom in (syntax.response, *syntax.atoms)]
    lookup = Lookup(data, scope, expressions, syntax.has_dot)
    response = Covariate(syntax.response.text, lookup.bind(syntax.response.expression), {})
    model = _Model.read(syntax, lookup, response.bound, ncomp)

    splits = [split_at_learning(functional.curves) for functional in model.functionals.values()]
    fixed, covariates = tuple(inner for inner, _ in splits), tuple(model.covariates.values())
    predictors = _variables_of(*fixed, *(covariate.bound for covariate in covariates))
    names = [*predictors, *(name for name in response.bound.variables if name not in predictors)]
    values = {name: model.values[name] for name in names}
    rows = evaluate_rows(fixed, (*covariates, response), values, lookup.n, learning=True)
    _require_usable(rows, fixed, (*covariates, response))

    *scalars, responses = rows.scalars
    if responses.cells.ndim != 1 or responses.factor is not None:
        raise ValueError(f"The response {response.name} must be one number for each row.")
    y = as_numbers(response.name, responses.cells, f"The response {response.name}")
    codings = tuple(map(learn_coding, (covariate.name for covariate in covariates), scalars))
    variables = tuple(Variable.like(name, value) for name, value in rows.values.items())
    reader = FormulaReader(
        variables[: len(predictors)],
        variables[len(predictors) :],
        fixed,
        tuple(curves.shape[1] for curves in rows.curves),
        covariates,
        codings,
        response,
    )
    inputs = Data(
        tuple(curves.data for curves in rows.curves),
        encode_all(covariates, codings, scalars, len(rows)),
        y,
    )
    labelled = any(isinstance(lookup.variables[name], FData) for name in predictors)
    ids = sample_ids(lookup.table, values) if labelled else None
    return Call(
        model.lay_out(reader, [steps for _, steps in splits], rows),
        Samples(inputs, rows.mask, model.index, ids),
        reader,
        response.name,
        formula,
    )


@dataclass
class _Model:
    """The right side of a formula. Atoms are numbered, and equal ones share their number."""

    values: dict[str, Any]
    index: pd.Index | None
    products: tuple[tuple[int, ...], ...] = ()
    intercept: bool = True
    functionals: dict[int, Functional] = field(default_factory=dict)
    covariates: dict[int, Covariate] = field(default_factory=dict)
    spellings: dict[int, list[str]] = field(default_factory=dict)

    @classmethod
    def read(cls, syntax: Syntax, lookup: Lookup, response: Bound, ncomp: Ncomp) -> "_Model":
        atoms = list(syntax.atoms)
        if syntax.has_dot:
            names = [name for name in lookup.dot_names() if name not in response.variables]
            atoms += [Atom(from_name(name), name) for name in names]
        bounds = [lookup.bind(atom.expression) for atom in atoms]
        model = cls(*_load_variables(lookup))

        numbers: dict[Hashable, int] = {}
        numbered, spelled_out = [], set()
        for position, (atom, bound) in enumerate(zip(atoms, bounds, strict=True)):
            if position >= len(syntax.atoms) and bound.lone_variable in spelled_out:
                continue
            functional = as_functional(bound, model.values, lookup.n, ncomp)
            number = numbers.setdefault(functional.key if functional else atom.expression, position)
            numbered.append(number)
            model.spellings.setdefault(number, []).append(atom.text)
            if functional is None:
                model.covariates.setdefault(number, Covariate(atom.text, bound, {}))
                continue
            model.functionals.setdefault(number, functional)
            # Curves with a term of their own are not among the rest that "." stands for.
            if bound.lone_variable is None:
                spelled_out.update(model.curves_among(bound))

        count = len(syntax.atoms)
        products, model.intercept = syntax.terms(numbered[:count], numbered[count:])
        model.products = products
        used = dict.fromkeys(number for product in products for number in product)
        if numbers.get(syntax.response.expression) in used:
            raise ValueError(f"The response {syntax.response.text} is also a term. Remove that.")
        model.functionals = {k: model.functionals[k] for k in used if k in model.functionals}
        model.covariates = {k: model.covariates[k] for k in used if k in model.covariates}
        if not model.functionals:
            raise ValueError(
                f"The formula {syntax.formula!r} has no curves for its {lookup.n} rows. Add a "
                "term such as fpc(spectra, 5), where spectra is an FData, a column made by "
                "fd.to_series(), a matrix or a wide DataFrame."
            )
        return model

    def curves_among(self, bound: Bound) -> list[str]:
        return [name for name in bound.variables if isinstance(self.values[name], FData)]

    def lay_out(
        self, reader: FormulaReader, steps: list[Bound | None], rows: CompleteRows
    ) -> Layout:
        parts: dict[int, CurvesPart | ScalarPart] = {}
        inputs, scalar_inputs, start = [], [], 0
        for j, (number, functional) in enumerate(self.functionals.items()):
            spellings = self.spellings[number]
            inputs.append(describe_input(functional, steps[j], rows.curves[j], spellings))
            covered = [k for k, other in self.functionals.items() if functional.covers(other)]
            parts[number] = CurvesPart(spellings[0], j, tuple(covered))
        for (number, covariate), coding in zip(
            self.covariates.items(), reader.codings, strict=True
        ):
            parts[number] = coding.part(covariate.name, start)
            columns = tuple(range(start, start + coding.width))
            scalar_inputs.append(ScalarInput(covariate.name, columns, coding.levels))
            start += coding.width
        variables = [self.curves_among(each.curves)[0] for each in self.functionals.values()]
        return Layout(
            name_inputs(inputs, variables),
            tuple(scalar_inputs),
            build_terms(self.products, self.intercept, parts),
            self.intercept,
        )


def _load_variables(lookup: Lookup) -> tuple[dict[str, Any], pd.Index | None]:
    """Every row variable as curves or a column, in one row order, and the index for results."""
    given = {name: value for name, value in lookup.variables.items() if name not in lookup.frames}
    curves = {name: as_curves(value) for name, value in given.items() if is_curves(value)}
    # Curves come first, since their order is the one that results follow.
    values = curves | lookup.variables | curves
    outside = {name: value for name, value in values.items() if name in lookup.outside}
    paired, index = pair_rows(outside, lookup.table.rows)
    values |= paired
    return values | {name: as_column(values[name]) for name in given if name not in curves}, index


def _variables_of(*bounds: Bound) -> list[str]:
    return list(dict.fromkeys(name for bound in bounds for name in bound.variables))


def _require_usable(
    rows: CompleteRows, fixed: tuple[Bound, ...], covariates: tuple[Covariate, ...]
) -> None:
    if not len(rows):
        gaps = ", ".join(f"{name} ({count} rows)" for name, count in rows.gaps.items())
        raise ValueError(
            f"None of the {rows.total} rows is complete. Values are missing in: {gaps or 'none'}. "
            "Remove empty columns from the formula, or fill points of curves with fill_missing()."
        )
    for bound, curves in zip(fixed, rows.curves, strict=True):
        require_rowwise_curves(bound, rows.values, {}, curves)
    for covariate, scalar in zip(covariates, rows.scalars, strict=True):
        require_rowwise_covariate(covariate, rows.values, scalar)
