"""The right side of a formula: its atoms as curves or covariates, and the layout they give."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fregre.arguments import whole_number
from fregre.curves import FData
from fregre.curves.labels import count_rows
from fregre.curves.steps import STEPS
from fregre.design.formula.coding import Covariate, learn_covariate
from fregre.design.formula.functions import FACTORS, TERMS
from fregre.design.formula.r_functions import Factor
from fregre.design.formula.rows import CompleteRows, require_rowwise
from fregre.design.formula.syntax import Atom, Syntax
from fregre.design.formula.terms import CurvesPart, ScalarPart, build_terms
from fregre.design.formula.tree import (
    Apply,
    Constant,
    CurveSteps,
    Node,
    Values,
    Variable,
    sample_of,
    sample_rows,
)
from fregre.design.layout import FunctionalInput, Layout, Ncomp, ScalarInput
from fregre.design.limits import score_columns
from fregre.numerics.arrays import Array
from fregre.numerics.bases import BASES
from fregre.numerics.bases.basis import Basis
from fregre.numerics.linalg.blocks import is_lazy


@dataclass(frozen=True)
class _Functional:
    """A functional atom, however it was spelled."""

    curves: Node
    basis: Basis
    ncomp: Ncomp
    degree: int = 1
    nquad: int = 3

    @property
    def key(self) -> tuple[tuple[str, type, str], Ncomp, int]:
        """A value that is equal for atoms that give the same columns."""
        most = self.nquad if self.ncomp == "cv" else min(self.nquad, self.ncomp)
        curves = self.basis.name, type(self.curves), self.curves.text
        return curves, self.ncomp, most if self.degree == 2 else 0

    def covers(self, other: "_Functional") -> bool:
        """Whether the other's columns are among its own."""
        (curves, ncomp, curved), (other_curves, other_ncomp, other_curved) = self.key, other.key
        if ncomp == "cv" or other_ncomp == "cv":
            return self.key == other.key
        return curves == other_curves and ncomp >= other_ncomp and curved >= other_curved


@dataclass
class RightSide:
    """The right side of a formula. Atoms are numbered, and equal ones share their number."""

    values: dict[str, Any]
    n: int
    basis: Basis  # for curves that are written without fpc(), pls() or smooth()
    ncomp: Ncomp  # for a term that does not set its own
    products: tuple[tuple[int, ...], ...] = ()
    intercept: bool = True
    functionals: dict[int, _Functional] = field(default_factory=dict)
    covariates: dict[int, tuple[Node, Factor | None]] = field(default_factory=dict)
    spellings: dict[int, list[str]] = field(default_factory=dict)

    def read(self, syntax: Syntax, atoms: Sequence[Atom], trees: Sequence[Node]) -> None:
        """Sort the atoms into curves and covariates, and keep those that end up in a term."""
        numbers: dict[Hashable, int] = {}
        numbered, spelled_out = [], set()
        for position, (atom, tree) in enumerate(zip(atoms, trees, strict=True)):
            if position >= len(syntax.atoms) and tree.text in spelled_out:
                continue
            functional = self._as_functional(tree)
            number = numbers.setdefault(functional.key if functional else atom.expression, position)
            numbered.append(number)
            self.spellings.setdefault(number, []).append(atom.text)
            if functional is None:
                self.covariates.setdefault(number, split_factor(tree, self.values))
                continue
            self.functionals.setdefault(number, functional)
            # Curves with a term of their own are not among the rest that "." stands for.
            if not isinstance(tree, Variable):
                spelled_out.update(self._curves_among(tree))

        count = len(syntax.atoms)
        expansion = syntax.expand(numbered[:count], numbered[count:])
        self.products, self.intercept = expansion.terms, expansion.intercept
        for number in sorted(self.functionals.keys() - expansion.added):
            text = self.spellings[number][0]
            raise ValueError(
                f"The minus sign before {text} removes a term, but the formula has no such term. "
                f"For the negative of the curves write I(-{text}) or fpc(-{text})."
            )
        if not (self.products or self.intercept):
            raise ValueError(f"The formula {syntax.formula!r} has neither a term nor an intercept.")
        used = dict.fromkeys(number for product in self.products for number in product)
        if numbers.get(syntax.response.expression) in used:
            raise ValueError(
                f"The response {syntax.response.text} is also a term. Remove it there."
            )
        self.functionals = {k: self.functionals[k] for k in used if k in self.functionals}
        self.covariates = {k: self.covariates[k] for k in used if k in self.covariates}

    def _curves_among(self, tree: Node) -> list[str]:
        return [name for name in tree.variables if isinstance(self.values[name], FData)]

    def _as_functional(self, tree: Node) -> _Functional | None:
        """The functional atom that `tree` is, or None for a scalar one."""
        if isinstance(tree, Apply) and tree.function in TERMS:
            return self._read_term(tree)
        if tree.function in FACTORS or not self._curves_among(tree):
            return None
        if tree.function not in STEPS and not isinstance(tree, Variable):
            value = tree.learn(sample_of(tree, self.values))[1]
            is_basis = tree.learns and not isinstance(value, FData)
            if len(np.shape(value)) != 2 or np.shape(value)[1] == 1 or is_basis:
                return None
        return _Functional(tree, self.basis, self.ncomp)

    def _read_term(self, term: Apply) -> _Functional:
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
        ncomp = self.ncomp if settings.get("ncomp") is None else settings["ncomp"]
        try:
            return _Functional(
                curves,
                BASES[term.step.name],
                "cv" if str(ncomp) == "cv" else whole_number("ncomp", ncomp),
                whole_number("degree", settings.get("degree", 1), 1, 2),
                whole_number("nquad", settings.get("nquad", 3)),
            )
        except ValueError as error:
            most = min(self.n - 2, *(self.values[v].shape[1] for v in self._curves_among(curves)))
            advice = f' Use "cv", or at most {most}.' if str(error).startswith("ncomp") else ""
            raise ValueError(f"In {term.text}, {error}{advice}") from None

    def lay_out(
        self, rows: CompleteRows, steps: Sequence[Any], learned: Sequence[Node]
    ) -> tuple[Layout, tuple[Covariate, ...], tuple[CurveSteps | None, ...]]:
        """The layout, the coded covariates and the learned steps, from the training rows."""
        parts: dict[int, CurvesPart | ScalarPart] = {}
        inputs, learned_steps, covariates, scalar_inputs, start = [], [], [], [], 0
        for j, (number, functional) in enumerate(self.functionals.items()):
            spellings = self.spellings[number]
            learned_step, grid = _learn_steps(steps[j], rows, rows.curves[j])
            learned_steps.append(learned_step)
            inputs.append(
                FunctionalInput(
                    functional.curves.text,
                    spellings[0],
                    grid,
                    dict(rows.curves[j].names),
                    functional.ncomp,
                    functional.degree,
                    functional.nquad,
                    learned_step and replace(learned_step, tree=steps[j]),
                    tuple(dict.fromkeys([functional.curves.text, *spellings])),
                    functional.basis,
                )
            )
            order = min(len(rows), len(grid))
            width = score_columns(functional.ncomp, functional.degree, functional.nquad, order)
            covered = [k for k, other in self.functionals.items() if functional.covers(other)]
            parts[number] = CurvesPart(spellings[0], j, tuple(covered), width)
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
        terms = build_terms(self.products, self.intercept, tuple(parts.items()), len(rows))
        layout = Layout(_named(inputs, variables), tuple(scalar_inputs), terms, self.intercept)
        return layout, tuple(covariates), tuple(learned_steps)


def split_factor(tree: Node, values: Values) -> tuple[Node, Factor | None]:
    """The values of a variable, and what calls such as C() around them say about their coding."""
    if not isinstance(tree, Apply) or tree.function not in (*FACTORS, "I"):
        return tree, None
    inner, factor = split_factor(tree.operands[0], values)
    if factor is None and tree.function == "I":
        return tree, None
    coding = replace(tree, operands=(Constant(inner.text, factor or Factor()), *tree.operands[1:]))
    return inner, coding.evaluate(values)


def _learn_steps(tree: Any, rows: CompleteRows, curves: FData) -> tuple[CurveSteps | None, Array]:
    """Learn the steps from the training curves, and return them with the grid of their result."""
    grid = np.array(curves.argvals, dtype=np.float64)
    if tree is None:
        return None, grid
    lazy = is_lazy(curves.data)
    matrix = curves.data[sample_rows(len(curves))] if lazy else curves.data
    learned, value = tree.learn(values := CurveSteps(tree, grid).values(matrix))
    result = tree.as_curves(value, values, len(matrix))
    require_rowwise(learned, values, result)
    if not lazy:
        rows.find_gaps(learned, values, result)
    return CurveSteps(learned, grid), np.array(result.argvals, dtype=np.float64)


def _named(inputs: list[FunctionalInput], variables: list[str]) -> tuple[FunctionalInput, ...]:
    """Name each input after its variable, or more fully where two inputs would share a name."""
    named: list[FunctionalInput] = []
    for entry, variable in zip(inputs, variables, strict=True):
        versions = {other.name for other, v in zip(inputs, variables, strict=True) if v == variable}
        name = variable if len(versions) == 1 else entry.name
        if any(name == other.name for other in named):
            in_full = f"{entry.basis.name}({name}, {entry.ncomp!r})"
            name = in_full if entry.label == name else entry.label
        named.append(replace(entry, name=name))
    return tuple(named)
