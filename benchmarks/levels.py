"""How often a true null is rejected at 5%, and how replicates cover, with default arguments.

python benchmarks/levels.py [--sets 500]
"""

import argparse
from functools import partial

import numpy as np
import pandas as pd
from accuracy_data import bands

import fregre

FITS = {
    name: partial(getattr(fregre, f"fregre_{name}"), progress=False)
    for name in ("lm", "l1", "huber", "mm", "robust")
}


def visits(rng, subjects=50):
    """One to five visits of each subject, whose curves and errors are much alike."""
    groups = np.repeat(np.arange(subjects), rng.integers(1, 6, subjects))
    own, y = bands(subjects, rng, noise=0)
    change, more = bands(len(groups), rng, noise=0)
    errors = rng.normal(size=subjects)[groups] + 0.5 * rng.normal(size=len(groups))
    return own[groups] + 0.3 * change, y[groups] + 0.3 * more, errors, groups


def clustered_covariate(fit, rng):
    curves, signal, errors, groups = visits(rng)
    null = rng.normal(size=50)[groups]
    return fit(curves, signal + errors, null, 5, groups=groups).tidy()["p_value"].iloc[-1] < 0.05


def clustered_curve(fit, rng):
    curves, _, errors, groups = visits(rng)
    return fregre.anova(fit(curves, errors, ncomp=4, groups=groups))["p_value"].item() < 0.05


def noisy_group(fit, rng):
    curves, y = bands(200, rng, noise=0)
    member = np.arange(200) < 40
    y = y + 0.3 * (1 + member) * rng.normal(size=200)
    return fit(curves, y, 1.0 * member, 5, vcov="HC3").tidy()["p_value"].iloc[-1] < 0.05


def searched_curve(fit, rng):
    curves, _ = bands(100, rng)
    return fregre.anova(fit(curves, rng.normal(size=100), ncomp="cv"))["p_value"].item() < 0.05


def coverage(scans, fit, rng):
    curves, y = bands(340, rng)
    repeated = np.repeat(curves[:40], scans, axis=0) + 2e-5 * rng.normal(size=(40 * scans, 100))
    fitted = fit(repeated, np.repeat(y[:40], scans), ncomp="cv")
    limits = fitted.predict(curves[40:], interval="prediction")
    return np.mean((limits["lwr"] <= y[40:]) & (y[40:] <= limits["upr"]))


# Each case, and the share of the data sets that it gets.
CASES = {
    "Null covariate of subjects with repeated visits": (clustered_covariate, 1),
    "Null curve of subjects with repeated visits": (clustered_curve, 1),
    "Null group of 40 in 200 with twice the sd, HC3": (noisy_group, 1),
    'Null curve after ncomp="cv"': (searched_curve, 1),
    "Coverage of 95% intervals, 40 single scans": (partial(coverage, 1), 0.1),
    "The same, scanned three times, no groups=": (partial(coverage, 3), 0.1),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sets", type=int, default=500)
    parser.add_argument("--methods", nargs="+", default=list(FITS))
    arguments = parser.parse_args()
    rows = {}
    for title, (case, share) in CASES.items():
        seeds = range(round(share * arguments.sets))
        rows[title] = {
            name: np.mean([case(FITS[name], np.random.default_rng(seed)) for seed in seeds])
            for name in arguments.methods
        }
    print((100 * pd.DataFrame(rows).T).to_markdown(floatfmt=".1f"))


if __name__ == "__main__":
    main()
