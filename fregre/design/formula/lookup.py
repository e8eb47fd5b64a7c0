"""Finding what the names of a formula refer to."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from operator import attrgetter
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from fregre.curves import FData
from fregre.curves.column import CurveDtype
from fregre.curves.grids import column_order
from fregre.curves.labels import RowLabels, count_rows
from fregre.curves.matching import is_bare
from fregre.curves.reading.headers import header_numbers
from fregre.design.formula.building import TreeBuilder, operands_of, roles_in
from fregre.design.formula.functions import (
    BUILTINS,
    FUNCTIONS,
    VALUES,
    hides_builtin,
    known_value,
)
from fregre.design.formula.syntax import Expression, Reference, Syntax
from fregre.design.formula.tree import Code, Constant, Node, Values, Variable
from fregre.design.matrix import CURVES_NAME
from fregre.design.tables import ABSENT, Table, as_curves, as_variable, is_curves, join_to_curves

_MUTABLE = (np.ndarray, list, dict, set, FData, pd.Series, pd.DataFrame)
_CURVES_NAMES = ("spectra", "spectrum", CURVES_NAME, "x")
# Fewer numbered columns than this, such as x1, x2 and x3, may be covariates.
_FEWEST_GRID_COLUMNS = 8


class Lookup:
    """Finds a name in the data, the curves' metadata, the caller's scope, or the built-in table.

    It collects the variables that have a value for each row in `variables`.
    """

    def __init__(
        self, data: Any, scope: Mapping[str, Any], syntax: Syntax, arguments: Mapping[str, Any]
    ) -> None:
        """`arguments` are further values that go with the rows, such as groups and weights."""
        self.table, self.scope, self._scope_is_data = Table(data), scope, data is None
        if not isinstance(self.table.source, pd.DataFrame | Mapping):
            raise TypeError(
                f"A formula's data must be a DataFrame, a dict or an FData; got "
                f"{type(data).__name__}. Name arrays in a dict: {{'y': y, 'spectra': X}}."
            )
        self.variables: dict[str, Any] = {}
        self.outside: set[str] = set()  # the variables whose rows are not the table's own
        self.labels: dict[str, RowLabels] = {}  # of the variables that are some curves' metadata
        self.frames: set[str] = set()  # the variables that stay DataFrames
        self.curves_name: str | None = None  # what the table's own curves are called
        self._columns: dict[str, Any] = {}
        self._metadata: dict[str, Table] = {}
        self.n = -1  # the number of rows; -1 matches no value while that number is unknown

        expressions = [atom.expression for atom in (syntax.response, *syntax.atoms)]
        named = self._operands(expressions)
        beside = self._joinable(expressions, named)
        table, joined = join_to_curves(self.table, beside | dict(arguments))
        self.arguments = {name: joined.pop(name) for name in arguments}
        if table is not self.table or any(joined[name] is not beside[name] for name in beside):
            self.table, self.scope, self._columns = table, {**scope, **joined}, {}
            named = self._operands(expressions)
        curves = {name: value for name, value in named.items() if is_curves(value)}
        self._with_grid = [name for name, value in curves.items() if not is_bare(value)]
        counts = map(count_rows, [*curves.values(), *named.values(), *self.table.entries])
        if self.table.rows is None:
            self.n = next((count for count in counts if count and count > 1), 1)
        else:
            self.n = len(self.table.rows)
        for name, value in curves.items():
            if isinstance(value, FData) and value.metadata is not None and len(value) == self.n:
                self._metadata[name] = Table(value)
        if self.table.rows is not None and all(self._column(name) is ABSENT for name in curves):
            self._name_own_curves(expressions, syntax.has_dot)

    def _operands(self, expressions: Sequence[Expression]) -> dict[str, Any]:
        """The values that may have an entry for each row."""
        found = (self._find(reference) for e in expressions for reference in operands_of(e))
        return {name: value for name, value, _ in found if value is not ABSENT}

    def _joinable(self, expressions: Sequence[Expression], named: Values) -> dict[str, Any]:
        """The values outside the data that may be joined to it by id.

        A single curve is a constant even if it has the id of a sample. So are other curves beside
        a column of curves, and a table that the formula looks values up in, as in ``id.map(lab)``.
        """
        found = (
            r for e in expressions for r in e.references if r.identifier in roles_in(e).lookups
        )
        lookups = {self._find(reference)[0] for reference in found}
        outside = {k: v for k, v in named.items() if self._column(k) is not v and k not in lookups}
        if outside and any(is_curves(self._column(name)) for name in named):
            outside = {k: value for k, value in outside.items() if not isinstance(value, FData)}
        return {name: value for name, value in outside.items() if (count_rows(value) or 0) > 1}

    def bind(self, expression: Expression) -> Node:
        """The tree of an expression, with every name looked up."""
        roles = roles_in(expression)
        found = {
            reference: self._find(reference, setting=reference.identifier not in roles.operands)
            for reference in expression.references
        }
        square = [value for _, value, _ in found.values() if _width(value) == self.n]
        leaves: dict[str, Node] = {}
        for reference, (name, value, attributes) in found.items():
            is_curve = any(_is_one_curve(value, curves) for curves in square)
            is_column = self._columns.get(name) is value and self.table.rows is not None
            is_operand = reference.identifier in roles.operands and not is_curve
            if count_rows(value) == self.n and (is_operand or is_column):
                leaf = self._variable(name, value, attributes, reference.identifier in roles.tables)
            else:
                for attribute in attributes:
                    value = getattr(value, attribute, ABSENT)
                is_lone_function = expression.text in BUILTINS and callable(value)
                if value is ABSENT or is_lone_function:
                    raise self._not_found(reference)
                value = deepcopy(value) if isinstance(value, _MUTABLE) else value
                leaf = Constant(reference.name, value)
            leaves[reference.identifier] = leaf
        with_grid = (*self._with_grid, self.curves_name)
        has_grid = any(name in with_grid for leaf in leaves.values() for name in leaf.variables)
        return TreeBuilder(leaves, self.n, has_grid).build(expression.tree)

    def _variable(self, name: str, value: Any, attributes: list[str], is_indexed: bool) -> Node:
        self.variables[name] = value
        if self.table.rows is None or self._column(name) is not value:
            self.outside.add(name)
        if isinstance(value, pd.DataFrame) and (
            is_indexed or any(a in value or not hasattr(FData, a) for a in attributes[:1])
        ):
            self.frames.add(name)
        if not attributes:
            return Variable(name)
        path = ".".join(attributes)
        operands = (Constant(path, attrgetter(path)), Variable(name))
        return Code(f"{name}.{path}", "_0(_1)", operands=operands)

    def dot_names(self) -> list[str]:
        """Every variable of the data."""
        if self._scope_is_data:
            raise ValueError('"." in a formula stands for the columns of its data. Pass data=.')
        if self.table.rows is None:
            return [name for name in self.table.names if count_rows(self._column(name)) == self.n]
        if self.curves_name is None:
            return self.table.names
        return [self.curves_name, *Table(self.table.curves).names]

    def _column(self, name: str) -> Any:
        if name not in self._columns:
            self._columns[name] = self.table.get(name)
        return self._columns[name]

    def _find(self, reference: Reference, setting: bool = False) -> tuple[str, Any, list[str]]:
        """The longest known part of a dotted name, its value, and the attributes that are left."""
        parts = reference.name.split(".")
        for cut in range(len(parts), 0, -1):
            name, attributes = ".".join(parts[:cut]), parts[cut:]
            if reference.called and not attributes:
                value = self._function(name)
            else:
                value = self._value(name, setting, owns_call=reference.called)
            if value is ABSENT:
                continue
            # An object that only holds the variable, as in self.spectra, is not kept.
            while attributes and count_rows(value) is None and hasattr(value, attributes[0]):
                name, value = f"{name}.{attributes[0]}", getattr(value, attributes[0])
                attributes = attributes[1:]
            return name, value, attributes
        return reference.name, ABSENT, []

    def _function(self, name: str) -> Any:
        for value in (self._column(name), self.scope.get(name)):
            if callable(value) and (name not in BUILTINS or hides_builtin(name, value)):
                return value
        return FUNCTIONS.get(name) or VALUES.get(name, ABSENT)

    def _value(self, name: str, setting: bool, owns_call: bool) -> Any:
        in_data, in_scope = self._column(name), as_variable(self.scope.get(name, ABSENT))
        builtin = known_value(name, ABSENT)
        if callable(in_scope) and builtin is not ABSENT and not hides_builtin(name, in_scope):
            in_scope = ABSENT
        outer = builtin if in_scope is ABSENT else in_scope
        if owns_call and isinstance(outer, ModuleType):
            return outer
        is_setting = setting and self.table.rows is not None and outer is not ABSENT
        is_constant = count_rows(outer) != self.n and not callable(outer)
        if is_setting and (in_data is ABSENT or is_constant):
            return outer
        if in_data is not ABSENT:
            return in_data
        if self._scope_is_data and count_rows(in_scope) == self.n:
            return in_scope
        for table in self._metadata.values():
            if (column := table.get(name)) is not ABSENT:
                self.labels[name] = table.labels
                return column
        return outer

    def _name_own_curves(self, expressions: Sequence[Expression], dot: bool) -> None:
        """Give the curves of an FData or a wide table the name that the formula has for them.

        1. A name that is not a column is eligible if it is a usual one, such as ``spectra``, or if
           it stands inside a term or a step and does not look like a typo for a column.
        2. The curves get the first eligible name that is not a variable with a value for each row.
        3. If there is none, a variable that could be taken for the curves, by its name or by its
           number of points, must hold the same values.
        """
        names = self._names_beside_table(expressions[1:])
        eligible = [name for name, (_, may_be_curves) in names.items() if may_be_curves]
        free = [name for name in eligible if count_rows(names[name][0]) != self.n]
        free.sort(
            key=lambda name: (names[name][0] is not ABSENT, name.lower() not in _CURVES_NAMES)
        )
        variables = {k: value for k, (value, _) in names.items() if count_rows(value) == self.n}
        given_curves = [name for name, value in variables.items() if is_curves(value)]
        # In fpc(nir - blank), where nir is a variable, the constant blank keeps its meaning.
        if free and (names[free[0]][0] is ABSENT or not given_curves):
            name = free[0]
            if self._has_own_curves(expressions[0]) and not self._is_a_typo(name):
                self._set_curves_name(name)
            return
        candidates = [name for name in variables if name in eligible or name in given_curves]
        if candidates and self._certainly_has_curves(
            expressions, list(map(variables.get, candidates))
        ):
            self._require_own_curves({name: variables[name] for name in candidates}, eligible)
        is_unnamed = self.curves_name is None and not given_curves
        if dot and is_unnamed and self._has_own_curves(expressions[0]):
            self._set_curves_name(CURVES_NAME)

    def _names_beside_table(self, expressions: Sequence[Expression]) -> dict[str, tuple[Any, bool]]:
        """For each name that is not a column: its value, and whether it may mean the curves."""
        names: dict[str, tuple[Any, bool]] = {}
        for expression in expressions:
            for reference in operands_of(expression):
                name, value, _ = self._find(reference)
                if value is ABSENT:
                    parts = name.split(".")[: -1 if reference.called else None]
                    while len(parts) > 1 and parts[-1] in ("data", "argvals", "metadata"):
                        parts.pop()
                    name = ".".join(parts)
                is_function = reference.called and name == reference.name
                if is_function or isinstance(value, ModuleType) or self._column(name) is not ABSENT:
                    continue
                is_in_step = reference.identifier in roles_in(expression).curves
                may_be_curves = is_in_step or name.lower() in _CURVES_NAMES
                names[name] = value, may_be_curves or names.get(name, (None, False))[1]
        return names

    def _has_own_curves(self, response: Expression) -> bool:
        """Whether the table has curves. Numbered columns that include the response are not."""
        own = self.table.wide_curves()
        return own is not None and not self._names_a_grid_column([response], own)

    def _names_a_grid_column(self, expressions: Sequence[Expression], own: FData) -> bool:
        names = (reference.name for e in expressions for reference in operands_of(e))
        metadata = Table(own)
        return any(self._column(k) is not ABSENT and metadata.get(k) is ABSENT for k in names)

    def _is_a_typo(self, name: str) -> bool:
        similar = _similar_name(name, Table(self.table.curves).names, 0.8)
        return bool(similar) and name.lower() not in _CURVES_NAMES

    def _certainly_has_curves(
        self, expressions: Sequence[Expression], variables: list[Any]
    ) -> bool:
        """Whether the table has curves, given that a few numbered columns may be covariates."""
        try:
            count = len(self.table.grid_columns())
            is_wide = count >= _FEWEST_GRID_COLUMNS or count in map(_width, variables)
            own = self.table.wide_curves() if is_wide else self.table.curves
        except ValueError:
            return False
        return own is not None and not self._names_a_grid_column(expressions, own)

    def _require_own_curves(self, variables: Mapping[str, Any], eligible: Sequence[str]) -> None:
        """Refuse variables that could be taken for the table's curves, unless one equals them."""
        own = self.table.wide_curves()
        assert own is not None
        for name, value in variables.items():
            if is_curves(value) and _are_among(value, own):
                if not isinstance(value, FData) or np.array_equal(value.argvals, own.argvals):
                    self._set_curves_name(name)
                return
        for name, value in variables.items():
            if name in eligible or as_curves(value).shape[1] == own.shape[1]:
                raise ValueError(
                    f"{name!r} could be the curves of the data, or the variable {name}, which "
                    "holds other values. To fit the curves of the data, use a name that no "
                    "variable has, as in fpc(nir). To fit the variable, pass only the scalar "
                    "columns as data, as in fd.metadata."
                )

    def _set_curves_name(self, name: str) -> None:
        self.curves_name, self._columns[name] = name, self.table.curves
        self._metadata.pop(name, None)

    def _not_found(self, reference: Reference) -> ValueError:
        name = reference.name
        if reference.called:
            known = list(BUILTINS)
            message = f"The formula calls {name}(), which is not defined where the fit is called."
        else:
            tables = (self.table, *self._metadata.values())
            known = [name for t in tables for name in Table(t.curves or t.source).names]
            listed = ", ".join(map(repr, known[:10])) + ", ..." * (len(known) > 10)
            message = f"The formula names {name!r}, which is neither in the data nor a variable."
            message += f" The data hold {listed}." * bool(known)
        message += "".join(f" Did you mean {match!r}?" for match in _similar_name(name, known, 0.6))
        if not reference.called and self.curves_name is None and self.table.may_hold_curves():
            message += " The data's own curves are called spectra, spectrum, curves or x."
        return ValueError(message)


def _similar_name(name: str, known: Iterable[str], cutoff: float) -> list[str]:
    """The known name, if any, that `name` may be a typo for: in case, order or a few letters."""
    by_lower, lower = {each.lower(): each for each in known}, name.lower()
    shuffled = [each for each in by_lower if sorted(each) == sorted(lower)]
    matches = shuffled or difflib.get_close_matches(lower, by_lower, 1, cutoff)
    return [by_lower[match] for match in matches[:1]]


def _width(value: Any) -> int | None:
    """The number of points of some curves."""
    dtype = getattr(value, "dtype", None)
    if isinstance(dtype, CurveDtype):
        return len(dtype.grid)
    return value.shape[1] if count_rows(value) and len(getattr(value, "shape", ())) == 2 else None


def _is_one_curve(value: Any, curves: Any) -> bool:
    """Beside curves with as many points as rows, whether a vector has a value for each point.

    That holds for a bare vector, and for a Series whose index is their grid.
    """
    if isinstance(value, pd.Series) and not is_bare(value):
        points, grid = header_numbers(value.index.tolist()), as_curves(curves).argvals
        return bool(np.isfinite(points).all()) and column_order(points, grid) is not None
    return isinstance(value, np.ndarray) and value.ndim == 1


def _are_among(value: Any, own: FData) -> bool:
    """Whether some curves are `own`, row for row, on all or on some of its grid points."""
    curves = as_curves(value)
    if curves.data is own.data:
        return True
    if not type(curves.data) is type(own.data) is np.ndarray:
        return False
    if curves.shape == own.shape and np.array_equal(curves.data, own.data, equal_nan=True):
        return True
    places = pd.Index(own.argvals).get_indexer(curves.argvals)
    is_part = isinstance(value, FData) and (places >= 0).all()
    return bool(is_part and np.array_equal(curves.data, own.data[:, places], equal_nan=True))
