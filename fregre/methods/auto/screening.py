"""The screening models, whose held-out errors show the kernel screen which rows are outliers."""

from functools import partial

import numpy as np

from fregre.design.data import Data
from fregre.design.layout import Layout
from fregre.methods.auto.bank import screening_bank
from fregre.methods.auto.kernel import rank_for
from fregre.methods.auto.table import Table, View, in_standard_order
from fregre.numerics.arrays import Array, Mask, Rows
from fregre.numerics.kernels.stacking import downweighted, merit_weights
from fregre.screening.kernel import ScreeningModels

_LANDMARKS = 150


def screening_models(
    layout: Layout, data: Data, rows: Rows, linear: bool = False
) -> ScreeningModels:
    rows = in_standard_order(data, rows)
    table = Table.of(layout, data, rows, data.y[rows], pooled=False)
    features = table.features
    inputs = (features.columns(j, View())[0] for j in range(len(features.views)))
    curves = [table.values[:, columns[table.varies[columns]]] for columns in inputs]
    curves = [each for each in curves if each.size]
    covariates = table.values[:, features.covariates[features.indicators :]]
    return ScreeningModels(
        rows, table.sampling, curves, covariates, partial(held_out, table, linear=linear)
    )


def held_out(table: Table, kept: Mask, linear: bool = False) -> tuple[Array, Array]:
    """Each row's error in an average of models of the other kept rows, and its variance."""
    some, others = table.take(np.flatnonzero(kept)), table.values[~kept]
    trials = [
        t
        for learner in screening_bank(some, linear)
        for t in learner.fit(some, rank_for(_LANDMARKS, len(some)))
    ]
    errors, variances = np.empty((len(trials), *table.y.shape)), np.empty((len(trials), len(table)))
    weights = table.sampling.weights[~kept] / table.sampling.weights[kept].mean()
    for j, trial in enumerate(trials):
        errors[j][..., kept], variances[j, kept] = trial.errors, trial.variances
        if len(others):
            member, basis = trial.member, trial.member.expansion.basis(others)
            of_fit = trial.ridge.posterior().at(member.expansion, basis)
            errors[j][..., ~kept] = table.y[..., ~kept] - member.predict(basis)
            variances[j, ~kept] = of_fit + trial.ridge.noise / weights
            variances[j, ~kept] *= member.variance_factors(basis)
    shares = merit_weights(downweighted(errors[..., kept], variances[:, kept], some.sampling))
    return (errors.T @ shares).T, shares @ variances
