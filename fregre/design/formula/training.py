"""From a formula and its data to the arrays and the layout of a model."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from fregre.arguments import whole_number
from fregre.curves import FData
from fregre.curves.pairing import count_rows
from fregre.curves.steps import STEPS
from fregre.design.data import Call, Data, Samples
from fregre.design.formula.coding import (
    Covariate,
    CurvesPart,
    ScalarPart,
    build_terms,
    learn_covariate,
    read_numbers,
)
from fregre.design.formula.functions import FACTORS, TERMS, Factor
from fregre.design.formula.lookup import Lookup
from fregre.design.formula.reader import CompleteRows, FormulaReader, sample_ids
from fregre.design.formula.syntax import Atom, Syntax, from_name, parse_formula
from fregre.design.formula.tree import (
    Apply,
    Constant,
    CurveSteps,
    Node,
    Values,
    Variable,
    require_rowwise,
    sample_rows,
    some_values,
    split_at_learning,
)
from fregre.design.layout import FunctionalInput, Layout, Ncomp, ScalarInput
from fregre.design.numbers import as_column, is_numeric
from fregre.design.tables import as_curves, is_curves, pair_rows
from fregre.numerics.linalg.blocks import is_lazy


def read_formula(formula: str, data: Any, ncomp: Ncomp, scope: Mapping[str, Any]) -> Call:
    """Check a formula call and lay out its model.

    `data` is a DataFrame, a dict, an FData or None, `scope` holds the caller's variables, and
    `ncomp` is for the functional terms that have none of their own.
    """
    syntax = parse_formula(formula)
    expressions = [atom.expression for atom in (syntax.response, *syntax.atoms)]
    lookup = Lookup(data, scope, expressions, syntax.has_dot)
    response = lookup.bind(syntax.response.expression)
    if response.function in FACTORS:
        raise ValueError(f"The response {syntax.response.text} must be one number for each row.")
    model = _Model.read(syntax, lookup, response, ncomp)

    splits = [split_at_learning(functional.curves) for functional in model.functionals.values()]
    fixed = [inner for inner, _ in splits]
    scalars = [*(tree for tree, _ in model.covariates.values()), response]
    values = {name: model.values[name] for tree in (*fixed, *scalars) for name in tree.variables}
    rows = CompleteRows(lookup.n, values, training=True)
    rows.drop_missing_cells([*fixed, *scalars])
    rows.add_curves(fixed)
    *learned, response = rows.add_scalars(scalars)
    _require_usable(rows, [*fixed, *learned, response])

    if rows.scalars[-1].ndim != 1:
        raise ValueError(f"The response {syntax.response.text} must be one number for each row.")
    y = read_numbers(syntax.response.text, rows.scalars[-1])
    layout, covariates = model.lay_out(rows, [steps for _, steps in splits], learned)
    reader = FormulaReader(
        tuple(fixed),
        tuple(curves.shape[1] for curves in rows.curves),
        covariates,
        response,
        {k: np.array(v.argvals, np.float64) for k, v in values.items() if isinstance(v, FData)},
        tuple(name for name, value in values.items() if is_numeric(value)),
        tuple(lookup.frames),
    )
    arrays = Data(tuple(curves.data for curves in rows.curves), rows.encode(covariates), y)
    labelled = any(isinstance(lookup.variables[name], FData) for name in reader.predictors)
    ids = sample_ids(lookup.table, values) if labelled else None
    samples = Samples(arrays, rows.mask, model.index, ids)
    return Call(layout, samples, reader, syntax.response.text, formula)


def _require_usable(rows: CompleteRows, trees: Sequence[Node]) -> None:
    if not len(rows):
        gaps = ", ".join(f"{name} ({count} rows)" for name, count in rows.gaps.items())
        raise ValueError(
            f"None of the {rows.total} rows is complete. Values are missing in: {gaps or 'none'}. "
            "Remove empty columns from the formula, or fill points of curves with fill_missing()."
        )
    for tree, whole in zip(trees, [*rows.curves, *rows.scalars], strict=True):
        require_rowwise(tree, rows.values, whole)


@dataclass(frozen=True)
class _Functional:
    """A functional atom, however it was spelled."""

    curves: Node
    ncomp: Ncomp
    degree: int = 1
    nquad: int = 3

    @property
    def key(self) -> tuple[tuple[type, str], Ncomp, int]:
        """Equal for atoms that give the same columns."""
        most = self.nquad if self.ncomp == "cv" else min(self.nquad, self.ncomp)
        return (type(self.curves), self.curves.text), self.ncomp, most if self.degree == 2 else 0

    def covers(self, other: "_Functional") -> bool:
        """Whether the other's columns are among its own."""
        (curves, ncomp, curved), (other_curves, other_ncomp, other_curved) = self.key, other.key
        if ncomp == "cv" or other_ncomp == "cv":
            return self.key == other.key
        return curves == other_curves and ncomp >= other_ncomp and curved >= other_curved


@dataclass
class _Model:
    """The right side of a formula. Atoms are numbered, and equal ones share their number."""

    values: dict[str, Any]
    index: pd.Index | None
    n: int
    products: tuple[tuple[int, ...], ...] = ()
    intercept: bool = True
    functionals: dict[int, _Functional] = field(default_factory=dict)
    covariates: dict[int, tuple[Node, Factor | None]] = field(default_factory=dict)
    spellings: dict[int, list[str]] = field(default_factory=dict)

    @classmethod
    def read(cls, syntax: Syntax, lookup: Lookup, response: Node, ncomp: Ncomp) -> "_Model":
        atoms = list(syntax.atoms)
        if syntax.has_dot:
            names = [name for name in lookup.dot_names() if name not in response.variables]
            atoms += [Atom(from_name(name), name) for name in names]
        trees = [lookup.bind(atom.expression) for atom in atoms]
        model = cls(*_load_variables(lookup), lookup.n)

        numbers: dict[Hashable, int] = {}
        numbered, spelled_out = [], set()
        for position, (atom, tree) in enumerate(zip(atoms, trees, strict=True)):
            if position >= len(syntax.atoms) and tree.text in spelled_out:
                continue
            functional = model._as_functional(tree, ncomp)
            number = numbers.setdefault(functional.key if functional else atom.expression, position)
            numbered.append(number)
            model.spellings.setdefault(number, []).append(atom.text)
            if functional is None:
                model.covariates.setdefault(number, _split_factor(tree, model.values))
                continue
            model.functionals.setdefault(number, functional)
            # Curves with a term of their own are not among the rest that "." stands for.
            if not isinstance(tree, Variable):
                spelled_out.update(model._curves_among(tree))

        count = len(syntax.atoms)
        model.products, model.intercept = syntax.terms(numbered[:count], numbered[count:])
        used = dict.fromkeys(number for product in model.products for number in product)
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

    def _curves_among(self, tree: Node) -> list[str]:
        return [name for name in tree.variables if isinstance(self.values[name], FData)]

    def _as_functional(self, tree: Node, ncomp: Ncomp) -> _Functional | None:
        """The functional atom that `tree` is, or None for a scalar one."""
        if isinstance(tree, Apply) and tree.function in TERMS:
            return self._read_term(tree, ncomp)
        if tree.function in FACTORS or not self._curves_among(tree):
            return None
        if tree.function not in STEPS and not isinstance(tree, Variable):
            value = tree.learn(some_values(tree, self.values, sample_rows(self.n)))[1]
            is_basis = tree.learns and not isinstance(value, FData)
            if len(np.shape(value)) != 2 or np.shape(value)[1] == 1 or is_basis:
                return None
        return _Functional(tree, ncomp)

    def _read_term(self, term: Apply, default: Ncomp) -> _Functional:
        curves, settings = term.operands[0], {}
        if not self._curves_among(curves):
            counts = [count_rows(n.value) for n in curves.walk() if isinstance(n, Constant)]
            found = next((f" It has {count} rows." for count in counts if count), "")
            raise ValueError(
                f"{term.text} needs a curve for each of the {self.n} rows, which {curves.text} "
                f"does not hold.{found} Curves are an FData, a column made by fd.to_series(), a "
                "matrix or a wide DataFrame."
            )
        for name, setting in term.settings.items():
            if setting.variables:
                raise ValueError(f"{name} of {term.text} is one setting, not a column of the data.")
            settings[name] = setting.evaluate({})
        ncomp = default if settings.get("ncomp") is None else settings["ncomp"]
        try:
            return _Functional(
                curves,
                "cv" if str(ncomp) == "cv" else whole_number("ncomp", ncomp),
                whole_number("degree", settings.get("degree", 1), 1, 2),
                whole_number("nquad", settings.get("nquad", 3)),
            )
        except ValueError as error:
            most = min(self.n - 2, *(self.values[v].shape[1] for v in self._curves_among(curves)))
            advice = f' Use "cv", or at most {most}.' if str(error).startswith("ncomp") else ""
            raise ValueError(f"In {term.text}, {error}{advice}") from None

    def lay_out(
        self, rows: CompleteRows, steps: Sequence[Node | None], learned: Sequence[Node]
    ) -> tuple[Layout, tuple[Covariate, ...]]:
        """The layout and the coded covariates, from the atoms' values on the training rows."""
        parts: dict[int, CurvesPart | ScalarPart] = {}
        inputs, covariates, scalar_inputs, start = [], [], [], 0
        for j, (number, functional) in enumerate(self.functionals.items()):
            spellings = self.spellings[number]
            inputs.append(_describe_input(functional, steps[j], rows, j, spellings))
            covered = [k for k, other in self.functionals.items() if functional.covers(other)]
            parts[number] = CurvesPart(spellings[0], j, tuple(covered))
        for j, (number, (_, factor)) in enumerate(self.covariates.items()):
            name = self.spellings[number][0]
            covariate, parts[number] = learn_covariate(
                name, learned[j], rows.scalars[j], factor, start
            )
            columns = tuple(range(start, start + covariate.width))
            covariates.append(covariate)
            scalar_inputs.append(ScalarInput(name, columns, covariate.levels))
            start += covariate.width
        variables = [self._curves_among(each.curves)[0] for each in self.functionals.values()]
        terms = build_terms(self.products, self.intercept, parts)
        layout = Layout(_named(inputs, variables), tuple(scalar_inputs), terms, self.intercept)
        return layout, tuple(covariates)


def _split_factor(tree: Node, values: Values) -> tuple[Node, Factor | None]:
    """The values of a covariate, and what calls such as C() around them say about their coding."""
    if not isinstance(tree, Apply) or tree.function not in (*FACTORS, "I"):
        return tree, None
    inner, factor = _split_factor(tree.operands[0], values)
    if factor is None and tree.function == "I":
        return tree, None
    coding = replace(tree, operands=(Constant(inner.text, factor or Factor()), *tree.operands[1:]))
    return inner, coding.evaluate(values)


def _describe_input(
    functional: _Functional, tree: Node | None, rows: CompleteRows, j: int, spellings: list[str]
) -> FunctionalInput:
    """The layout's entry for the atom `j`, whose steps that learn are `tree`."""
    curves = rows.curves[j]
    steps, grid = None, np.array(curves.argvals, dtype=np.float64)
    if tree is not None:
        steps, lazy = CurveSteps(tree, grid), is_lazy(curves.data)
        matrix = curves.data[sample_rows(len(curves))] if lazy else curves.data
        learned, value = tree.learn(values := steps.values(matrix))
        result = tree.as_curves(value, values, len(matrix))
        require_rowwise(learned, values, result)
        if not lazy:
            rows.find_gaps(learned, values, result)
        grid = np.array(result.argvals, dtype=np.float64)
    return FunctionalInput(
        functional.curves.text,
        spellings[0],
        grid,
        dict(curves.names),
        functional.ncomp,
        functional.degree,
        functional.nquad,
        steps,
        tuple(dict.fromkeys([functional.curves.text, *spellings])),
    )


def _named(
    inputs: Sequence[FunctionalInput], variables: Sequence[str]
) -> tuple[FunctionalInput, ...]:
    """Call each input by its variable, or as fully as it takes to tell it from the others."""
    named: list[FunctionalInput] = []
    for entry, variable in zip(inputs, variables, strict=True):
        versions = {other.name for other, v in zip(inputs, variables, strict=True) if v == variable}
        name = variable if len(versions) == 1 else entry.name
        if any(name == other.name for other in named):
            name = entry.label if entry.label != name else f"fpc({name}, {entry.ncomp!r})"
        named.append(replace(entry, name=name))
    return tuple(named)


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
