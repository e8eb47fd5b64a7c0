"""One small fit of every kind, with the arguments that predict new samples from it."""

from functools import cache, partial

import numpy as np
import pandas as pd
from statsmodels.robust.norms import Hampel, HuberT, MQuantileNorm

import fregre
from tests.samples import bands, table

GRID = np.linspace(900, 1700, 41)
OTHER_GRID = np.linspace(1710, 890, 56)


def on_other_instrument(data, seed=0):
    """`bands` on another grid, a little brighter, shifted by 4 nm and on a curved baseline."""
    rng = np.random.default_rng(seed)
    pure = bands(*data, grid=OTHER_GRID + 4).pure
    baseline = 0.2 + ((OTHER_GRID - 1250) / 900) ** 2
    return fregre.fdata(1.03 * pure + baseline + 0.01 * rng.normal(size=pure.shape), OTHER_GRID)


def labelled_table(seed=0, n=48):
    """With ids, subjects, prior weights, two bad responses and a row that a formula drops."""
    frame = table(seed, n).set_axis(pd.Index([f"s{seed}-{j}" for j in range(n)], name="name"))
    frame["subject"], frame["w"] = np.arange(n) // 2 * 7, np.resize([1.0, 2.0, 0.5], n)
    frame["v"] = bands(seed + 9, n).fd.to_series(index=frame.index)
    frame["y"] += 6 * np.isin(np.arange(n), [5, 20])
    frame.loc[frame.index[3], "weight"] = np.nan
    return frame


def new_table():
    """Eight samples, of which one has a false peak, one a bad response and one a gap."""
    frame, curves = labelled_table(1, 8), bands(1, 8).curves
    curves[1, 30:33] += 2
    return frame.assign(x=fregre.fdata(curves, GRID).to_series(index=frame.index))


def _matrix(function, covariates=True, **options):
    old, new = bands(0, 48), bands(1, 8)
    new.curves[1, 30:33] += 2
    y = old.y + 6 * np.isin(np.arange(48), [5, 20])
    if not covariates:
        return function(old.fd, y, **options), (new.curves,)
    return function(old.fd, y, old.z, **options), (new.curves, new.z)


def _formula(function, formula, **options):
    return function(formula, labelled_table(), **options), (new_table(),)


def _traces():
    """The response is the height of a peak that can be anywhere."""
    rng = np.random.default_rng(0)
    heights, places = rng.uniform(1, 3, 38), rng.uniform(5, 35, (38, 1))
    curves = heights[:, None] * np.sinc((np.arange(41) - places) / 2)
    curves += 0.02 * rng.standard_normal(curves.shape)
    return fregre.fregre_auto(fregre.fdata(curves[8:], GRID), heights[8:]), (curves[:8],)


def _glm(formula, function=fregre.fregre_glm, **options):
    def with_responses(frame):
        return frame.assign(
            grade=np.where(frame["y"] > 1.6, "high", "low"), n=frame["y"].abs() // 0.3
        )

    fit = function(formula, with_responses(labelled_table()), **options)
    return fit, (with_responses(new_table()),)


def interval_kinds(fit):
    """The intervals that a fit gives."""
    if fit._calibration.classes:
        return ["confidence"] * (fit.method == "glm")
    return ["prediction"] + ["confidence"] * (fit.method not in ("basis", "np"))


def _transferred(source, method, has_old=True):
    fit, standards = fitted(source)[0], bands(2, 10)
    new = on_other_instrument((1, 8), 1)
    old = standards.fd if has_old else None
    return fit.transfer(on_other_instrument((2, 10)), old, y=standards.y, method=method), (new,)


def _twice():
    first, standards = fitted("offset")[0], on_other_instrument((3, 8))
    third = (1.1 * standards)[:, ::-1]
    return first.transfer(third, standards, method="pds"), (1.1 * on_other_instrument((1, 8), 1),)


def _skewed():
    data, errors = bands(0, 100), np.random.default_rng(0).lognormal(size=100)
    return fregre.fregre_pls(data.fd, data.y + 0.3 * errors), (bands(1, 8).curves,)


def _corrected_formula():
    """A transfer whose correction acts on the curves before the formula's own steps do."""
    fit, standards = fregre.fregre_pls("y ~ snv(x)", table()), table(2, 10)
    other = standards.assign(x=on_other_instrument((2, 10)).to_series())
    new = table(1, 8).assign(x=on_other_instrument((1, 8), 1).to_series())
    return fit.transfer(other, standards, method="pds"), (new,)


_MAKERS = {
    "lm": partial(_matrix, fregre.fregre_lm, ncomp=3),
    "l1": partial(_matrix, fregre.fregre_l1),
    "quantile": partial(_matrix, fregre.fregre_quantile, tau=0.3, ncomp=3),
    "hampel": partial(_matrix, fregre.fregre_m, norm=Hampel(1.5, 3, 7), ncomp=3),
    "expectile": partial(_matrix, fregre.fregre_m, norm=MQuantileNorm(0.7, HuberT()), ncomp=3),
    "mm": partial(_matrix, fregre.fregre_mm, ncomp=3),
    "spherical": partial(_matrix, fregre.fregre_huber, k=2, fpca="spherical", vcov="HC3"),
    "zero_weights": partial(_matrix, fregre.fregre_lm, ncomp="cv", weights=np.arange(48) % 4),
    "robust": partial(_matrix, fregre.fregre_robust, False),
    "formula": partial(
        _formula,
        fregre.fregre_robust,
        "y ~ fpc(savgol(msc(x + 1), 5), 2, degree=2) + C(batch, contr.sum) + bs(log(weight), df=4)",
        groups="subject",
    ),
    "interaction": partial(
        _formula,
        fregre.fregre_lm,
        "y ~ fpc(x, 2) * batch + fpc(snv(v)) + scale(weight)",
        weights="w",
    ),
    # Every step and transform, with the defaults that a file leaves unsaid.
    "steps": partial(
        _formula,
        fregre.fregre_lm,
        "y ~ fpc(fdata_cen(savgol(detrend(absorbance(fill_missing(x) + 1)))), 2)"
        " + fpc(deriv(emsc(cut_range(select_range(v + 1, 920, 1680), 1290, 1310))), 1)"
        " + fpc(splice(x, at=1300), 1) + ns(weight, 2) + center(w) + I(w > mean(w))"
        " + int_simpson(v)",
    ),
    "no_curves": partial(_formula, fregre.fregre_huber, "y ~ batch + poly(weight, 2)"),
    "pls": partial(_matrix, fregre.fregre_pls, False),
    "robust_pls": partial(_formula, fregre.fregre_huber, "y ~ pls(x, 2) + batch", weights="w"),
    "smooth": partial(_formula, fregre.fregre_huber, "y ~ smooth(x) + batch", groups="subject"),
    "weighted_smooth": partial(
        _formula, fregre.fregre_lm, "y ~ smooth(x) + smooth(v) + weight", weights="w"
    ),
    "robust_smooth": partial(_matrix, fregre.fregre_robust, False, basis="smooth"),
    "auto": partial(_matrix, fregre.fregre_auto, False),
    "auto_formula": partial(_formula, fregre.fregre_auto, "y ~ msc(x + 1) + batch + weight"),
    "auto_linear": partial(_formula, fregre.fregre_auto, "y ~ x + batch + weight", linear=True),
    "auto_traces": _traces,
    "logistic": partial(_glm, "grade ~ fpc(x, 2) + batch", robust=True),
    "auto_classes": partial(_glm, "grade ~ x + batch", fregre.fregre_auto, linear=True),
    "poisson": partial(_glm, "n ~ smooth(x) + weight", family="poisson", groups="subject"),
    "skewed_pls": _skewed,
    "corrected_formula": _corrected_formula,
    "ridge": partial(_matrix, partial(fregre.fregre_basis, lambda_=0.1), False),
    "neighbours": partial(_matrix, fregre.fregre_np, False, type_s="kNN.lCV"),
    "bandwidth": partial(_matrix, fregre.fregre_np, False, h=3.0),
    "offset": partial(_transferred, "robust", "offset"),
    "slope_bias": partial(_transferred, "robust", "slope_bias", False),
    "pds": partial(_transferred, "auto", "pds"),
    "refit": partial(_transferred, "robust", "refit"),
    "twice": _twice,
}
KINDS = list(_MAKERS)


@cache
def fitted(kind):
    """The fit, and the arguments of its `predict`."""
    return _MAKERS[kind]()
