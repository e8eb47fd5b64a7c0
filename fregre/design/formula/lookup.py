"""Finding what the names of a formula refer to."""

import difflib
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from fregre.curves import FData, as_fdata
from fregre.curves.column import CurveDtype
from fregre.design.formula.bound import Bound
from fregre.design.formula.expressions import Expression, Reference
from fregre.design.formula.functions import BUILTINS, hides_builtin
from fregre.design.formula.roles import operands_of, roles_in
from fregre.design.formula.tables import ABSENT, Table
from fregre.design.formula.values import count_rows, is_curves
from fregre.design.matrix import CURVES_NAME

_MUTABLE = (np.ndarray, list, dict, set, FData, pd.Series, pd.DataFrame)


class Lookup:
    """Looks in the data, in the metadata of the curves named, in the scope, then in `BUILTINS`.

    The row variables that it hands out are collected in `variables`.
    """

    def __init__(
        self, data: Any, scope: Mapping[str, Any], expressions: Sequence[Expression], dot: bool
    ) -> None:
        """`expressions` are the response, then the atoms."""
        if not isinstance(data, pd.DataFrame | Mapping | FData | None):
            raise TypeError(
                f"A formula's data must be a DataFrame, a dict or an FData; got "
                f"{type(data).__name__}. Name arrays in a dict: {{'y': y, 'spectra': X}}."
            )
        self.table, self.scope, self._scope_is_data = Table(data), scope, data is None
        self.variables: dict[str, Any] = {}
        self.outside: set[str] = set()  # the variables whose rows are not the table's own
        self.frames: set[str] = set()  # the variables that stay DataFrames
        self.curves_name: str | None = None  # what the table's own curves are called
        self._columns: dict[str, Any] = {}
        self._metadata: dict[str, Table] = {}
        self.n = -1  # the number of rows, which no value has until it is known

        operands = [reference for e in expressions for reference in operands_of(e)]
        named = {name: value for name, value, _ in map(self._find, operands) if value is not ABSENT}
        curves = {name: value for name, value in named.items() if is_curves(value)}
        counts = map(count_rows, [*curves.values(), *named.values(), *self.table.entries])
        if self.table.rows is None:
            self.n = next((count for count in counts if count and count > 1), 1)
        else:
            self.n = len(self.table.rows)
        for name, value in curves.items():
            if isinstance(value, FData) and value.metadata is not None and len(value) == self.n:
                self._metadata[name] = Table(value)
        if self.table.rows is not None and not any(name in self.table.source for name in curves):
            self._name_own_curves(expressions, curves, dot)

    def bind(self, expression: Expression) -> Bound:
        """Look up every name of an expression."""
        roles = roles_in(expression)
        found = {
            reference: self._find(reference, setting=reference.identifier not in roles.operands)
            for reference in expression.references
        }
        square = any(_width(value) == self.n for _, value, _ in found.values())
        constants, uses = {}, {}
        for reference, (name, value, attributes) in found.items():
            if value is ABSENT:
                raise self._not_found(reference)
            is_operand = reference.identifier in roles.operands
            # Beside curves that have as many points as rows, a bare vector is taken for a curve.
            is_curve = square and isinstance(value, np.ndarray) and value.ndim == 1
            if count_rows(value) == self.n and (
                (is_operand and not is_curve)
                or (self._columns.get(name) is value and self.table.rows is not None)
            ):
                uses[reference.identifier] = (name, *attributes)
                self.variables[name] = value
                if self.table.rows is None or self._column(name) is not value:
                    self.outside.add(name)
                if isinstance(value, pd.DataFrame) and (
                    reference.identifier in roles.tables
                    or (
                        attributes and (attributes[0] in value or not hasattr(FData, attributes[0]))
                    )
                ):
                    self.frames.add(name)
                continue
            for attribute in attributes:
                value = getattr(value, attribute, ABSENT)
            if value is ABSENT:
                raise self._not_found(reference)
            constants[reference.identifier] = (
                deepcopy(value) if isinstance(value, _MUTABLE) else value
            )
        return Bound(expression, constants, uses)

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
        return BUILTINS.get(name, ABSENT)

    def _value(self, name: str, setting: bool, owns_call: bool) -> Any:
        in_data, in_scope = self._column(name), self.scope.get(name, ABSENT)
        builtin = BUILTINS.get(name, ABSENT)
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
            if (column := table.metadata_column(name)) is not ABSENT:
                return column
        return outer

    def _name_own_curves(
        self, expressions: Sequence[Expression], named: Mapping[str, Any], dot: bool
    ) -> None:
        """Give the curves of an FData or a wide table the name that the formula has for them."""
        sure = dict.fromkeys(self._unknown_names(expressions[1:], in_curves_place=True))
        possible = dict.fromkeys(self._unknown_names(expressions[1:], in_curves_place=False))
        if self.table.curves is None and not sure and (named or not (possible or dot)):
            return
        own = self.table.wide_curves()
        if own is None or any(
            self.table.get(name) is not ABSENT and Table(own).get(name) is ABSENT
            for name in (reference.name for reference in operands_of(expressions[0]))
        ):
            return
        alike = [name for name, value in named.items() if _width(value) == own.shape[1]]
        if not sure and not alike and len(possible) > 1:
            raise ValueError(
                f"The formula names {' and '.join(map(repr, possible))}, which are not among the "
                f"columns {Table(own).names}. Only one such name can stand for the data's curves."
            )
        name = next(iter([*sure, *alike, *possible]), CURVES_NAME if dot else None)
        if name in alike and len(named[name]) == self.n and not _same_curves(named[name], own):
            raise ValueError(
                f"{name!r} could be the curves of the data, or the variable {name}, which holds "
                "other curves. For those of the data use a name that no variable has; for the "
                "variable pass the scalar columns alone as data, as in fd.metadata."
            )
        if name is not None:
            self.curves_name, self._columns[name] = name, own
            self._metadata.pop(name, None)

    def _unknown_names(
        self, expressions: Sequence[Expression], in_curves_place: bool
    ) -> Iterator[str]:
        for expression in expressions:
            for reference in operands_of(expression):
                if in_curves_place != (reference.identifier in roles_in(expression).curves):
                    continue
                name, value, attributes = self._find(reference)
                if value is ABSENT:
                    parts = name.split(".")[: -1 if reference.called else None]
                    while len(parts) > 1 and parts[-1] in ("data", "argvals", "metadata"):
                        parts.pop()
                    yield ".".join(parts)
                elif expression.text == name and not attributes and count_rows(value) is None:
                    yield name

    def _not_found(self, reference: Reference) -> ValueError:
        name = reference.name
        if reference.called:
            known = list(BUILTINS)
            message = f"The formula calls {name}(), which is not defined where the fit is called."
        else:
            known = [name for t in (self.table, *self._metadata.values()) for name in t.names]
            listed = ", ".join(map(repr, known[:10])) + ", ..." * (len(known) > 10)
            message = f"The formula names {name!r}, which is neither in the data nor a variable."
            message += f" The data hold {listed}." * bool(known)
        close = difflib.get_close_matches(name, known, 1)
        return ValueError(message + "".join(f" Did you mean {match!r}?" for match in close))


def _width(value: Any) -> int | None:
    """The number of points of some curves."""
    dtype = getattr(value, "dtype", None)
    if isinstance(dtype, CurveDtype):
        return len(dtype.grid)
    return value.shape[1] if count_rows(value) and len(getattr(value, "shape", ())) == 2 else None


def _same_curves(first: Any, second: FData) -> bool:
    matrix = as_fdata(first).data
    if matrix is second.data:
        return True
    in_memory = type(matrix) is type(second.data) is np.ndarray
    return in_memory and np.array_equal(matrix, second.data, equal_nan=True)
