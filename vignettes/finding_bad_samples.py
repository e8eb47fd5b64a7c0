# %% [markdown]
# # Finding bad samples
#
# We contaminate some Tecator samples in three ways that happen in a laboratory, see what that does
# to each fit, and then ask `fregre_robust` which samples they were. It needs the `plot` extra.

# %%
import numpy as np
import pandas as pd

import fregre
from fregre import fdata, fregre_huber, fregre_lm, fregre_mm, fregre_robust, pred_rmse

meat = fregre.datasets.load_tecator()
learning, testing = meat[:172], meat[172:215]

# %% [markdown]
# ## The contamination
#
# Eight reference values are too high, eight spectra have a narrow false peak, and four spectra
# are stretched, so that they lie four times as far from the mean spectrum as they should.

# %%
rng = np.random.default_rng(1)
curves, fat = learning.data.copy(), learning.metadata["fat"].to_numpy(copy=True)
fault = np.repeat(["wrong fat", "false peak", "stretched", "none"], [8, 8, 4, 152])
rng.shuffle(fault)

fat[fault == "wrong fat"] += 30
places = rng.uniform(860, 1040, (8, 1))
curves[fault == "false peak"] += np.exp(-0.5 * ((meat.argvals - places) / 2) ** 2)
curves[fault == "stretched"] += 3 * (curves[fault == "stretched"] - learning.data.mean(axis=0))

contaminated = fdata(curves, meat.argvals, names=meat.names)
contaminated.plot(color=fault)

# %% [markdown]
# ## What it costs
#
# Huber's loss limits the influence of a wrong response. But each false peak takes up a principal
# component, which leaves fewer components to describe the fat. For comparison, the first fit is
# least squares on the clean samples alone, which in practice nobody would know.

# %%
clean = fault == "none"
fits = {
    "clean samples": fregre_lm(contaminated[clean], fat[clean], ncomp=10),
    "lm": fregre_lm(contaminated, fat, ncomp=10),
    "huber": fregre_huber(contaminated, fat, ncomp=10),
    "mm, spherical": fregre_mm(contaminated, fat, ncomp=10, fpca="spherical"),
    "robust": fregre_robust(contaminated, fat, ncomp=10),
}
for name, fit in fits.items():
    print(f"{name:>14}: test RMSE {pred_rmse(testing.metadata['fat'], fit.predict(testing)):.2f}")

# %% [markdown]
# ## Which samples were they?
#
# `outliers` says for each sample whether it is an outlier, and of what kind. Some clean samples are
# flagged too, because the fattest meats have unusual spectra and a linear model does not fit them.
# A flag is a reason to look at a sample. The fit sets only the extreme cases aside.

# %%
fit = fits["robust"]
found = fit.outliers()
print(pd.crosstab(found["kind"].to_numpy(), fault, rownames=["kind"], colnames=["fault"]))
print(pd.Series(fit.set_aside, name="set aside").groupby(fault).sum())
fit.plot("outliers")

# %% [markdown]
# ## New spectra
#
# A glitch in a new spectrum ruins its prediction, and there is no reference value to show that.
# `outliers` compares new curves with the calibration.

# %%
glitched = testing.data.copy()
glitched[:, 40] += 0.3
for name, new in {"as measured": testing, "with a glitch": glitched}.items():
    error = pred_rmse(testing.metadata["fat"], fit.predict(new))
    print(f"{name}: RMSE {error:.1f}, {fit.outliers(new)['flagged'].sum()} of {len(new)} flagged")
