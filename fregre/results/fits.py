"""The fits of several responses to the same curves, which are used as one."""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd

from fregre.archive.saving import save
from fregre.design.data import TableColumn
from fregre.design.states import State
from fregre.display.report import Note, Printable, Printout, Report, Section
from fregre.errors import about_response
from fregre.results.fit import Fit
from fregre.results.report import chapter_of, write_report
from fregre.results.validating import transform_of
from fregre.results.validation import Validation

Value = TypeVar("Value", bound=Printable)


@dataclass(frozen=True, repr=False, eq=False)
class _ByResponse(Printable, Mapping[str, Value], Generic[Value]):
    """A result for each response, in the order in which the responses were given."""

    _results: dict[str, Value]

    def __getitem__(self, response: str) -> Value:
        if response not in self._results:
            raise KeyError(f"There is no response {response!r}; the responses are {list(self)}.")
        return self._results[response]

    def __iter__(self) -> Iterator[str]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and name in dir(self[first := next(iter(self))]):
            raise AttributeError(
                f"{name} belongs to one response. Pick one of {list(self)}, as in "
                f"{type(self).__name__.lower()}[{first!r}].{name}."
            )
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def _each(self, compute: Callable[[str, Value], Any]) -> dict[str, Any]:
        results = {}
        for response, value in self.items():
            with about_response(response):
                results[response] = compute(response, value)
        return results

    def _stacked(self, table_of: Callable[[str, Value], pd.DataFrame]) -> pd.DataFrame:
        """The tables of all responses below each other, so that ``.loc[response]`` gives one."""
        return pd.concat(self._each(table_of), names=["response"])

    def _in_turn(self, title: str, printable_of: Callable[[Value], Printable]) -> Report:
        """The printouts of all responses below each other."""
        sections: list[Section] = []
        for response, value in self.items():
            report = printable_of(value)._report()
            named = (
                report.title if report.title.endswith(response) else f"{response}: {report.title}"
            )
            sections += [Note(f"--- {named} ---"), *report.sections]
        return Report(title, sections)


class Validations(_ByResponse[Validation]):
    """The validation of each response, as `Fits.validate` returns it.

    Attributes
    ----------
    figures : DataFrame
        A row for each response, from all its samples. With ``by=``, each response has the rows of
        its own `Validation.figures`.
    tests : DataFrame
        The rows of `Validation.tests` for each response that is a number.
    """

    @property
    def figures(self) -> pd.DataFrame:
        if any(getattr(each, "levels", None) for each in self.values()):
            return self._stacked(lambda _, each: each.figures)
        return self._stacked(lambda _, each: each.figures[:1]).droplevel(1)

    @property
    def tests(self) -> pd.DataFrame:
        tables = {name: each.tests for name, each in self.items() if hasattr(each, "tests")}
        return pd.concat(tables, names=["response"]) if tables else pd.DataFrame()

    def to_frame(self) -> pd.DataFrame:
        """A row for each response and sample."""
        return self._stacked(lambda _, each: each.to_frame())

    def _report(self) -> Report:
        return self._in_turn(f"Validation of {', '.join(self)}", lambda each: each)


class Fits(_ByResponse[Fit]):
    """A mapping from each response to its `Fit`.

    A fit function returns one for ``cbind(a, b) ~ ...``, or for a DataFrame `y` of several
    columns. Each response is fitted to the rows where it is present, so ``fits["a"]`` is the fit
    that a call with that response alone gives.

    Examples
    --------
    >>> from fregre import datasets, fregre_pls
    >>> meat = datasets.load_tecator()
    >>> fits = fregre_pls("cbind(fat, protein) ~ spectra", meat[:172], ncomp=12)
    >>> fits.predict(meat[172:174]).columns.tolist(), fits["fat"].nobs
    (['fat', 'protein'], 172)
    """

    def predict(
        self, newdata: Any = None, scalar_covariates: Any = None, **options: Any
    ) -> pd.DataFrame:
        """Predict every response. The arguments are those of `Fit.predict`.

        Returns
        -------
        DataFrame
            A column for each response. With `interval`, the columns have two levels, so that
            ``table["fat"]`` holds ``fit``, ``lwr`` and ``upr``. If some responses are classes and
            others numbers, `type` applies to the classes and `interval` to the numbers.
        """
        fits = self._in_units(options.get("back_transform", False))
        found = fits._each(
            lambda _, fit: fit.predict(newdata, scalar_covariates, **self._own(fit, options))
        )
        tables = {name: pd.Series(v) if v.ndim == 1 else v for name, v in found.items()}
        if any(each.ndim == 2 for each in tables.values()):
            names = {
                name: "class" if fit._calibration.classes else "fit" for name, fit in fits.items()
            }
            tables = {k: v if v.ndim == 2 else v.to_frame(names[k]) for k, v in tables.items()}
        if newdata is not None:
            return pd.concat(tables, axis=1)
        # Each response may lack other training rows, and the labels of rows may repeat.
        for name, fit in fits.items():
            samples = fit._training.call.samples
            rows = np.arange(len(samples))
            tables[name] = tables[name].set_axis(samples.of_complete(rows)).reindex(rows)
        return pd.concat(tables, axis=1).set_axis(rows if samples.index is None else samples.index)

    def equation(self, preprocessed: bool = False) -> pd.DataFrame:
        """The table of `Fit.equation` for each response, so that ``.loc["fat"]`` gives one."""
        return self._stacked(lambda _, fit: fit.equation(preprocessed))

    def glance(self) -> pd.DataFrame:
        """The row of `Fit.glance` for each response."""
        return self._stacked(lambda _, fit: fit.glance()).droplevel(1)

    def summary(self) -> Printout:
        """The summary of each response in turn."""
        return Printout(self._in_turn(self._title(), lambda fit: fit.summary()))

    def outliers(self, newdata: Any = None, scalar_covariates: Any = None) -> pd.DataFrame:
        """The table of `Fit.outliers` for each response, indexed by response and sample."""
        return self._stacked(lambda _, fit: fit.outliers(newdata, scalar_covariates))

    def validate(
        self, newdata: Any = None, y: Any = None, scalar_covariates: Any = None, **options: Any
    ) -> Validations:
        """Validate every response, as `Fit.validate` does. `y` has a column for each response."""

        def validated(name: str, fit: Fit) -> Validation:
            return fit.validate(
                newdata, _column_of(y, name, fit), scalar_covariates, **self._own(fit, options)
            )

        return Validations(self._in_units(options.get("back_transform", False))._each(validated))

    def transfer(self, new: Any, old: Any = None, *, y: Any = None, **options: Any) -> "Fits":
        """Transfer every fit, as `Fit.transfer` does. `y` has a column for each response."""
        return Fits(
            self._each(
                lambda name, fit: fit.transfer(new, old, y=_column_of(y, name, fit), **options)
            )
        )

    def report(
        self,
        path: str | os.PathLike[str],
        newdata: Any = None,
        y: Any = None,
        scalar_covariates: Any = None,
    ) -> None:
        """Write one page with a chapter for each response, as `Fit.report` does."""
        chapters = {
            name: chapter_of(fit, newdata, _column_of(y, name, fit), scalar_covariates)
            for name, fit in self.items()
        }
        write_report(path, chapters, self.glance)

    def save(self, path: str | os.PathLike[str], data: bool = True) -> None:
        """Write all fits to one file, as `Fit.save` does. `load` gives a `Fits` back."""
        states: list[State] = [{"name": name, **fit._state(data)} for name, fit in self.items()]
        save(path, {"responses": states})

    def _in_units(self, back_transform: bool) -> "Fits":
        """With `back_transform`, a response such as ``log(fat)`` goes under the name ``fat``."""
        renamed = {}
        for name, fit in self.items():
            transform = transform_of(
                fit._calibration, back_transform and not fit._calibration.classes
            )
            is_unnamed = transform and name == fit._calibration.response
            renamed[transform.variable if transform and is_unnamed else name] = fit
        return Fits(renamed) if len(renamed) == len(self) else self

    def _own(self, fit: Fit, options: dict[str, Any]) -> dict[str, Any]:
        """The options for one fit, without those that are meant for the other kind of response."""
        unused = {"back_transform"} if fit._calibration.classes else set()
        if len({bool(each._calibration.classes) for each in self.values()}) > 1:
            unused |= {"interval", "level", "weights"} if fit._calibration.classes else {"type"}
        return {name: value for name, value in options.items() if name not in unused}

    def _title(self) -> str:
        return f"Fits of {', '.join(self)}"

    def _report(self) -> Report:
        return self._in_turn(self._title(), lambda fit: fit)


def _column_of(y: Any, response: str, fit: Fit) -> Any:
    """The reference values of one response, from a table or a dict that holds those of all.

    Those of ``log(fat)`` may stand under ``fat``. The fit refuses them if their scale is unclear.
    """
    if y is None:
        return None
    columns = y if isinstance(y, Mapping) else TableColumn.all_of(y)
    transform = getattr(fit._calibration.reader, "response_transform", None)
    name = transform.variable if transform and response not in columns else response
    if name not in columns:
        raise ValueError(f"y must be a DataFrame or a dict that has a column {name!r}.")
    return columns[name]
