"""Whether each term as a whole differs from zero, and whether a larger model is better."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from fregre.core.training import same_values
from fregre.design.layout import Layout
from fregre.methods.linear.analysis import LinearAnalysis
from fregre.methods.linear.fit import linear_analysis_of
from fregre.numerics.smoothing.term_test import FTest

# A column lies in the span of others if less than this share of it is left over.
_NESTED = 1e-6


def anova(fit: Any, *larger: Any) -> pd.DataFrame:
    """Test each term given all the others, or test nested fits against each other.

    The statistic is Wald's F = bᵀV⁻¹b / df, for the tested coefficients b and their covariance
    V. That is ``vcov(fit)``, except that L1, quantile and MM fits use a less variable estimate. For
    least squares the test equals R's ``drop1(fit, . ~ ., test = "F")`` and ``anova(small, large)``.
    With groups it is Hotelling's test, as clubSandwich's "HTZ". A term that is also part of an
    interaction is tested where the other variable is zero, or at its reference level.

    If y was used to choose the `ncomp`, the directions or the penalty of a term, that term would
    look significant too often. It gets a score test along its 1, 2, 4, 8 or 16 leading principal
    components instead, and up to 64 in a large sample. ``df`` and ``statistic`` belong to the
    number with the strongest evidence, and ``p_value`` allows for that choice.

    Such a fit also leaves out part of a curve's effect, which a correlated term would take over.
    Each test therefore allows for all directions of the other curves that help to predict either
    y or the tested term (double selection). The table of a fit with a `smooth` term also has
    ``edf``, the effective degrees of freedom of each term.

    Parameters
    ----------
    fit : FregreRobust
    *larger : FregreRobust
        Fits of the same method to the same rows, each of which contains the one before it. The
        smaller formulas need not have curves.

    Returns
    -------
    DataFrame
        A row for each term, or for what each larger fit adds, under its name: ``term``, ``df``,
        ``df_residual``, ``statistic`` and ``p_value``. The last two are NaN for an exact fit,
        and where the groups are too few for the test.

    Examples
    --------
    >>> from fregre import anova, datasets, fregre_huber, fregre_lm
    >>> nir = datasets.load_nir()
    >>> anova(fregre_huber(nir, nir.metadata["y_contam"]))[["df", "df_residual"]]
            df  df_residual
    curves   3          196
    >>> small, large = (fregre_lm(nir, nir.metadata["y_clean"], ncomp=k) for k in (3, 5))
    >>> anova(small, large)[["df", "df_residual"]]
            df  df_residual
    curves   2          194
    """
    fits = [linear_analysis_of(each, "fit", any_link=True) for each in (fit, *larger)]
    tests = [_compare(*pair) for pair in pairwise(fits)] or [
        (term.name, fits[0].hypotheses.term_test([j]))
        for j, term in enumerate(fits[0].training.layout.terms)
    ]
    rows = [(name, test.df, test.df_residual, test.statistic, test.p_value) for name, test in tests]
    columns = ["term", "df", "df_residual", "statistic", "p_value"]
    table = pd.DataFrame(rows, [name for name, _ in tests], columns)
    if not larger and not fits[0].model.is_unpenalised.all():
        table.insert(1, "edf", fits[0].estimate.term_edfs)
    return table


def _compare(small: LinearAnalysis, large: LinearAnalysis) -> tuple[str, FTest]:
    """What the larger fit adds, and its test."""
    first, second = small.training, large.training
    if not same_values(first.y, second.y):
        raise ValueError(
            f"The fits must be of one response on the same rows; got {first.response} on "
            f"{first.nobs} rows and {second.response} on {second.nobs}. If one fit dropped rows "
            "with missing values, give both the rest, as data.loc[large.residuals.index]."
        )
    if _loss_of(small) != _loss_of(large):
        raise ValueError(
            f"The fits must be of one method and its settings; got {_loss_of(small)} and "
            f"{_loss_of(large)}."
        )
    if not np.array_equal(first.prior_weights, second.prior_weights):  # type: ignore[arg-type]
        raise ValueError("The fits must have the same prior weights.")
    old, new = (_keys(fit.training.procedure.layout) for fit in (small, large))
    if set(new) < set(old) or (
        not set(old) < set(new) and len(large.model.columns) < len(small.model.columns)
    ):
        small, large, old, new = large, small, new, old
    added = [j for j, key in enumerate(new) if key not in old]
    name = " + ".join(large.training.layout.terms[j].name for j in added or range(len(new)))
    if any(
        fit.estimate.chosen_from_y or fit.training.learner.is_screened for fit in (small, large)
    ):
        # Their components differ, so only whole terms can be compared.
        if added and set(old) <= set(new):
            return name, large.hypotheses.term_test(added)
        raise ValueError(
            "These fits used y to choose their ncomp, directions or rows, so they are nested only "
            "if the larger one has every term of the smaller one, unchanged. To compare numbers of "
            "components, use fregre_cv."
        )
    problem = large.estimate.problem
    inner = problem.scaled(
        small.model.design.expand(small.training.features[~large.training.set_aside])
    )
    inner = inner / np.maximum(np.linalg.norm(inner, axis=0), 1e-300)
    coordinates = problem.factored.q.T @ inner
    left_over = np.linalg.norm(inner - problem.factored.q @ coordinates, axis=0).max()
    if left_over > _NESTED or len(small.model.columns) >= len(large.model.columns):
        raise ValueError(
            "The fits are not nested: one must hold every column of the other, and more. To "
            "compare other models, use fregre_compare."
        )
    beyond = np.linalg.svd(coordinates)[0][:, len(small.model.columns) :]
    return name, large.covariance.wald(beyond.T @ np.linalg.inv(problem.factored.inverse))


def _loss_of(fit: LinearAnalysis) -> tuple[str, dict[str, float | str]]:
    return fit.training.method, fit.training.learner.loss.settings


def _keys(layout: Layout) -> list[Any]:
    """For each term a value that is equal in two models, however the term was spelled."""
    inputs = [
        ((*each.aliases, each.name)[0], each.basis.name, each.ncomp, each.degree)
        for each in layout.functionals
    ]
    return [(frozenset(inputs[j] for j in term.functionals), term.labels) for term in layout.terms]
