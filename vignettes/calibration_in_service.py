# %% [markdown]
# # A calibration in service
#
# We fit a calibration to a laboratory's table, validate it, save it, open it again and move it to a
# second instrument. This needs the `plot` extra, and writes its files to the folder `service`.

# %%
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.interpolate import CubicSpline

import fregre

folder = Path("service")
folder.mkdir(exist_ok=True)
fregre.datasets.load_tecator().to_frame().to_csv(folder / "meat.csv", index=False)

# %% [markdown]
# ## The table
#
# The table has a row for each sample, with its number, its reference values and a column for each
# wavelength. The data come from Tecator AB's Infratec Food and Feed Analyzer. As is customary,
# samples 173 to 215 are kept for the test.

# %%
table = pd.read_csv(folder / "meat.csv")
learning, testing = table[:172], table[172:215]
fit = fregre.fregre_auto("fat ~ spectra", learning)
print(fit)

# %% [markdown]
# ## Validate
#
# The first row of figures counts every sample, and is the one to report. The second leaves out the
# flagged ones. Some of Tecator's test samples repeat a training sample, and the printout says so.
# Without a test set, `fit.validate()` repeats the whole fit in ten folds.

# %%
validation = fit.validate(testing)
print(validation)
validation.plot().figure.savefig(folder / "validation.png", dpi=150)

# %% [markdown]
# ## Save it, and open it again
#
# The file holds numbers and no code. By default it includes the training data, which audits and
# refits need. A loaded fit gives the same predictions, intervals and flags as the original, and
# `augment` puts them in one table.

# %%
fit.save(folder / "fat.fregre")
loaded = fregre.load(folder / "fat.fregre")
print(fregre.augment(loaded, testing[:5])[["fit", "lwr", "upr", "kind"]].round(1))

# %% [markdown]
# ## A second instrument
#
# We simulate one. It has 81 points, reads 0.4 nm off and 3% high, and has a rippled baseline.
# If we merely resample its spectra to the first grid, they are predicted badly and are flagged.

# %%
first, grid = fregre.fdata(table), np.linspace(850, 1050, 81)
shifted = CubicSpline(first.argvals, first.data, axis=1)(grid + 0.4)
absorbance = 1.03 * shifted + 0.05 + 0.004 * np.sin(grid / 9)
second = fregre.fdata(absorbance, grid, metadata=first.metadata)
untouched = loaded.validate(second[172:215].resample(first.argvals))
print(f"RMSE {untouched.rmse:.2f}, with {untouched.n_flagged} of {untouched.n} samples flagged")

# %% [markdown]
# ## Transfer
#
# Ten standards that span the spectra are measured on both instruments. Each transfer is validated
# on them, leaving one out at a time, so the choice of a method does not use up the test set. An
# offset cannot undo a shift in wavelength; piecewise direct standardisation can.

# %%
standards = fregre.kennard_stone(first[:172], 10)
transfers = {
    method: loaded.transfer(second[standards], first[standards], method=method)
    for method in ("offset", "slope_bias", "pds")
}
errors = {method: moved.validate().rmse for method, moved in transfers.items()}
print(pd.Series(errors, name="RMSE of held-out standards").round(2))
best = transfers[min(errors, key=errors.get)]
print(best.summary())

# %% [markdown]
# ## Release it
#
# The transferred fit reads the second instrument's own grid, and has intervals and outlier limits
# for it. The file for that instrument can leave out the standards, so we pass `data=False`.

# %%
best.save(folder / "fat-second.fregre", data=False)
released = fregre.load(folder / "fat-second.fregre").validate(second[172:215])
print(released)
