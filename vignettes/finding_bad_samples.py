# %% [markdown]
# # Finding bad samples
#
# We spoil some Tecator samples in three ways that happen in a laboratory, see what that does to
# each fit, and then ask `fregre_robust` which samples they were. It needs the `plot` extra.

# %%
import numpy as np
import pandas as pd

import fregre
from fregre import fdata, fregre_huber, fregre_lm, fregre_mm, fregre_robust, pred_rmse

meat = fregre.datasets.load_tecator()
learning, testing = meat[:172], meat[172:215]

# %% [markdown]
# ## The damage
#
# Eight reference values are too high, eight spectra have a narrow false peak, and four were
# recorded with their departure from the mean spectrum four times too large.

# %%
rng = np.random.default_rng(1)
curves, fat = learning.data.copy(), learning.metadata["fat"].to_numpy(copy=True)
fault = np.repeat(["wrong fat", "false peak", "stretched", "none"], [8, 8, 4, 152])
rng.shuffle(fault)

fat[fault == "wrong fat"] += 30
places = rng.uniform(860, 1040, (8, 1))
curves[fault == "false peak"] += np.exp(-0.5 * ((meat.argvals - places) / 2) ** 2)
curves[fault == "stretched"] += 3 * (curves[fault == "stretched"] - learning.data.mean(axis=0))

spoilt = fdata(curves, meat.argvals, names=meat.names)
spoilt.plot(color=fault)

# %% [markdown]
# ## What it costs
#
# Huber bounds the pull of a wrong response. But each false peak captures a component, which is then
# missing for the fat. The oracle is least squares on the unspoilt samples.

# %%
sound = fault == "none"
fits = {
    "oracle": fregre_lm(spoilt[sound], fat[sound], ncomp=10),
    "lm": fregre_lm(spoilt, fat, ncomp=10),
    "huber": fregre_huber(spoilt, fat, ncomp=10),
    "mm, spherical": fregre_mm(spoilt, fat, ncomp=10, fpca="spherical"),
    "robust": fregre_robust(spoilt, fat, ncomp=10),
}
for name, fit in fits.items():
    print(f"{name:>14}: test RMSE {pred_rmse(testing.metadata['fat'], fit.predict(testing)):.2f}")

# %% [markdown]
# ## Which samples were they?
#
# `outliers` names a kind for each sample. Some unspoilt ones are flagged too: the fattest meats
# have unusual spectra, and a straight line does not fit them. A flag is a reason to look, and only
# the gross cases are set aside.

# %%
fit = fits["robust"]
found = fit.outliers()
print(pd.crosstab(found["kind"].to_numpy(), fault, rownames=["kind"], colnames=["fault"]))
print(pd.Series(fit.set_aside, name="set aside").groupby(fault).sum())
fit.plot("outliers")

# %% [markdown]
# ## New spectra
#
# A glitch in a new spectrum spoils its prediction, and no reference value is there to show it.
# `outliers` compares new curves with the calibration.

# %%
glitched = testing.data.copy()
glitched[:, 40] += 0.3
for name, new in {"as measured": testing, "with a glitch": glitched}.items():
    error = pred_rmse(testing.metadata["fat"], fit.predict(new))
    print(f"{name}: RMSE {error:.1f}, {fit.outliers(new)['flagged'].sum()} of {len(new)} flagged")
