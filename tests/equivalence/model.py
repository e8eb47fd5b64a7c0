"""A model is one row from each list of the table. It can be fitted, and its results compared."""

import re
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
import pandas as pd

import fregre
from tests.equivalence.features import Method
from tests.equivalence.samples import EVEN_GRID, labelled, one_table, simulate, unlabelled

TOLERANCE = 1e-6  # as a share of the largest value in a column


@dataclass(frozen=True)
class Model:
    """A call of a fit function. Rules vary it with `dataclasses.replace`."""

    method: Method
    keywords: dict
    columns: dict
    formula: str
    term: str
    call: str  # the name of a row of CALLS
    grid: np.ndarray
    changes: tuple  # functions of the training samples

    @cached_property
    def training(self):
        samples = simulate(0, 42, self.grid, self.method.response)
        for change in self.changes:
            samples = change(samples)
        return samples

    @cached_property
    def new(self):
        return simulate(1, 6, self.grid, self.method.response)

    @cached_property
    def standards(self):
        """Eight regular samples, for a transfer."""
        return simulate(2, 13, self.grid, self.method.response)[3:11]

    @cached_property
    def fitted(self):
        return self.fit(self.training)

    @cached_property
    def expected(self):
        """The results of the plain call, which the rules compare with."""
        return self.results(self.fitted, self.new)

    @property
    def has_formula(self):
        return self.call.startswith("formula")

    def with_keywords(self, **keywords):
        return replace(self, keywords=self.keywords | keywords)

    def variables(self, samples, contain=None):
        """The variables that the model uses, by name. `contain` changes their containers."""
        used = {"y", "x", *re.findall(r"\w+", self.formula), *self.columns.values()}
        variables = (unlabelled if self.call == "bare_arrays" else labelled)(samples)
        variables = {name: values for name, values in variables.items() if name in used}
        return contain(variables) if contain else variables

    def fit(self, samples, contain=None, reference=None):
        variables = self.variables(samples, contain)
        if self.has_formula:
            if reference is None:  # The formula finds this local variable by its name.
                reference = pd.DataFrame(samples.reference, columns=samples.grid).iloc[:, ::-1]
            right_side = re.sub(
                r"\[(.*?)\]", lambda found: self.term.format(found[1]), self.formula
            )
            data = self.arguments(variables, response=True)["newdata"]
            return self.method.function(f"y ~ {right_side}", data, **self.keywords, **self.columns)
        curves = variables["x"]
        if self.call == "bare_arrays":
            curves = fregre.fdata(curves, samples.grid)
        keywords = {argument: variables[name] for argument, name in self.columns.items()}
        if "z" in variables:
            keywords["scalar_covariates"] = variables["z"]
        return self.method.function(curves, variables["y"], **self.keywords, **keywords)

    def arguments(self, variables, response=False):
        """The arguments with which `predict` and `outliers` take these variables."""
        if self.has_formula:
            data = {name: values for name, values in variables.items() if response or name != "y"}
            return {"newdata": one_table(data) if self.call == "formula_table" else data}
        covariates = {"scalar_covariates": variables["z"]} if "z" in variables else {}
        return {"newdata": variables["x"], **covariates}

    def results(self, fit, new, contain=None, without=()):
        """A DataFrame for each result that the method gives."""
        variables = self.variables(new, contain)
        absent = {*without, *self.method.lacks, *([] if self.has_formula else ["response flags"])}
        return {
            name: pd.DataFrame(RESULTS[name](self, fit, variables))
            for name in self.method.response.results
            if name not in absent
        }


@cache
def model_of(features):
    """The model of one row from each list. It is cached, so that cases share its fit."""

    def given(attribute):
        return [value for each in features if (value := getattr(each, attribute)) is not None]

    method, _, _, call, *_ = features
    return Model(
        method,
        keywords={key: value for each in given("keywords") for key, value in each.items()},
        columns={key: value for each in given("columns") for key, value in each.items()},
        formula=given("formula")[0],
        term=[*given("term"), "{}"][0],
        call=call.name,
        grid=[*given("grid"), EVEN_GRID][0],
        changes=tuple(given("training")),
    )


def _prediction_interval(model, fit, variables):
    # A formula finds the weights of new samples in their column.
    weights = {"weights": variables["w"]} if "w" in variables and not model.has_formula else {}
    return fit.predict(**model.arguments(variables), interval="prediction", **weights)


RESULTS = {
    "predictions": lambda model, fit, new: fit.predict(**model.arguments(new)),
    "probabilities": lambda model, fit, new: fit.predict(**model.arguments(new), type="prob"),
    "prediction interval": _prediction_interval,
    "confidence interval": lambda model, fit, new: fit.predict(
        **model.arguments(new), interval="confidence"
    ),
    "flags": lambda model, fit, new: fit.outliers(**model.arguments(new)),
    "response flags": lambda model, fit, new: fit.outliers(**model.arguments(new, response=True)),
    "training flags": lambda model, fit, new: fit.outliers(),
    "tests": lambda model, fit, new: fregre.anova(fit).drop(columns="term"),
}
OF_TRAINING_ROWS = {"training flags", "tests"}


def assert_same(actual, expected, ignore=()):
    """Each of the `actual` results equals the `expected` one, row by row in the order given."""
    for name, table in actual.items():
        assert table.shape == expected[name].shape, name
        for column, (_, values) in zip(expected[name], table.items(), strict=True):
            wanted, where = expected[name][column].to_numpy(), f"{name}: {column}"
            if column in ignore:
                continue
            if wanted.dtype.kind == "f":
                size = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
                # Both are read against 1, so a column of tiny values holds only rounding error.
                size = max(size, 1) if column in ("p_value", "band_distance") else size
                close = np.isclose(values, wanted, rtol=0, atol=TOLERANCE * size, equal_nan=True)
                assert close.all(), f"{where} is {values[~close].iloc[0]}, not {wanted[~close][0]}"
            else:
                assert values.tolist() == wanted.tolist(), where
