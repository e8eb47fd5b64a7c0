# %% [markdown]
# # A calibration from table to intervals
#
# We predict the fat content of meat from its near-infrared spectrum, the way one would with a
# table of one's own: read it, choose a model by cross-validation, look at the fit, and give each
# new sample an interval. It needs the `plot` extra.

# %%
import numpy as np

import fregre
from fregre import fdata, fregre_compare, fregre_cv, fregre_huber, pred_rmse

# %% [markdown]
# ## The table
#
# Instruments export a row for each sample: reference values first, then a column for each
# wavelength. The shipped data stand in for `pandas.read_csv` here.

# %%
table = fregre.datasets.load_tecator().to_frame().iloc[:215]
print(table.iloc[:3, :7])

# %% [markdown]
# `fdata` reads the grid from the headers and keeps the other columns as `metadata`. With the
# curves as one column, the rest is ordinary pandas.

# %%
spectra = fdata(table, names={"xlab": "Wavelength (nm)", "ylab": "Absorbance"})
meat = spectra.metadata.assign(spectra=spectra.to_series())
learning, testing = meat.iloc[:172], meat.iloc[172:]
spectra.plot(color="fat")

# %% [markdown]
# Most of the spread is scatter, which lifts whole spectra. SNV and a second derivative remove it,
# and the fat band near 930 nm stands out.

# %%
fregre.savgol(fregre.snv(spectra), deriv=2).plot(color="fat", ylab="Second derivative")

# %% [markdown]
# ## Choosing a model
#
# Preprocessing belongs in the formula, so that cross-validation and `predict` repeat it.
# `degree=2` adds squares and products of the leading scores. For a robust fit, the error leaves
# out the outliers, so that they cannot influence the choice.

# %%
formulas = {
    "raw": "fat ~ spectra",
    "derivative": "fat ~ fpc(savgol(snv(spectra), deriv=2))",
    "quadratic": "fat ~ fpc(savgol(snv(spectra), deriv=2), degree=2)",
}
searches = {name: fregre_cv(formula, learning) for name, formula in formulas.items()}
for name, search in searches.items():
    print(f"{name:>10}: {search.optimal_k} components, MSE {search.min_cv_error:.3f}")
searches["quadratic"].plot()

# %% [markdown]
# The quadratic model is by far the best. On data as clean as these, the loss matters little.

# %%
ncomp = searches["quadratic"].optimal_k
print(fregre_compare(formulas["quadratic"], learning, ncomp=ncomp, methods=["lm", "l1", "huber"]))

# %% [markdown]
# ## The fit

# %%
fit = fregre_huber(formulas["quadratic"], learning, ncomp=ncomp)
print(fit.summary())
fit.plot()

# %% [markdown]
# That figure shows β(t) with two bands. The inner one treats the components as fixed, and the outer
# one also allows for what they leave out. The bootstrap learns the components again in each refit,
# and gives a simultaneous band, which covers the whole curve at once.

# %%
fregre.fregre_bootstrap_ci(fit).plot(simultaneous=True)

# %% [markdown]
# ## New samples
#
# First check that the new spectra lie within the calibration. Then predict, with an interval
# that should hold 95% of their reference values.

# %%
screened = fit.outliers(testing[["spectra"]])
print(f"{screened['flagged'].sum()} of {len(screened)} new spectra lie outside the calibration.")

limits = fit.predict(testing, interval="prediction")
print(limits.assign(fat=testing["fat"]).head().round(2))
covered = testing["fat"].between(limits["lwr"], limits["upr"])
print(f"Test RMSE {pred_rmse(testing['fat'], limits['fit']):.2f}; {covered.mean():.0%} covered.")

# %% [markdown]
# Those intervals rest on a model of the errors. Conformal intervals assume only that the new
# samples come from the same population as the training samples.

# %%
conformal = fregre.cv_conformal_regression(
    formulas["quadratic"], learning, testing, method="huber", ncomp=ncomp, alpha=0.05
)
covered = testing["fat"].between(conformal.lower, conformal.upper)
width = np.mean(conformal.upper - conformal.lower)
print(f"Conformal: {covered.mean():.0%} covered, {width:.2f} wide on average.")
conformal.plot()
