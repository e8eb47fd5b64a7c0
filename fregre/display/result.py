"""Results whose table and printout follow from the annotations of their fields."""

from dataclasses import dataclass, fields
from typing import Annotated, Any, ClassVar, TypeAlias, TypeVar, dataclass_transform

import numpy as np
import pandas as pd

from fregre.display.report import Facts, Printable, Report, Section, Table

Value = TypeVar("Value")


@dataclass(frozen=True)
class Fact:
    """Marks a field that the printout shows under this label."""

    label: str


@dataclass(frozen=True)
class RowLabels:
    """Marks the field that labels the rows of the table. The last one so marked is used."""

    name: str | None = None


class _InTable:
    """Marks a field that is a column of the table."""


Column: TypeAlias = Annotated[Value, _InTable()]


@dataclass_transform(frozen_default=True, eq_default=False)
class Result(Printable):
    """A frozen dataclass that prints its facts and its table, in the order of its fields."""

    _title: ClassVar[str]

    def __init_subclass__(cls) -> None:
        dataclass(cls, frozen=True, repr=False, eq=False)

    def to_frame(self) -> pd.DataFrame:
        """The main numbers as a table."""
        index = None
        for labels, mark in self._marked(RowLabels).values():
            index = pd.Index(labels, name=mark.name) if mark.name else labels
        columns = {name: np.asarray(values) for name, (values, _) in self._marked(_InTable).items()}
        return pd.DataFrame(columns, index)

    def _marked(self, kind: type) -> dict[str, tuple[Any, Any]]:
        """The value and the mark of each field that has a mark of this kind."""
        return {
            field.name: (getattr(self, field.name), mark)
            for field in fields(self)  # type: ignore[arg-type]
            for mark in getattr(field.type, "__metadata__", ())
            if isinstance(mark, kind)
        }

    def _facts(self) -> dict[str, Any]:
        return {mark.label: value for value, mark in self._marked(Fact).values()}

    def _sections(self) -> list[Section]:
        """What the printout shows below the facts."""
        return [Table(self.to_frame())]

    def _report(self) -> Report:
        facts = self._facts()
        return Report(self._title, [Facts(facts), *self._sections()] if facts else self._sections())
