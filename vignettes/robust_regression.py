# %% [markdown]
# # Robust regression on curves
#
# A few wrong reference values can ruin a least-squares calibration. This tutorial shows how much,
# and how the L1 and Huber fits hold up: first on simulated spectra, where the truth is known,
# then on real meat spectra. The simulation is that of fdars' article *Robust Functional
# Regression*.
#
# Run it as a script or open it as a notebook. With the `plot` extra it also saves three figures
# in the folder `figures`.

# %%
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import norm

import fregre
from fregre import fregre_huber, fregre_l1, fregre_lm, fregre_robust, pred_r2, pred_rmse

DRAW = find_spec("matplotlib") is not None
if DRAW:
    import matplotlib.pyplot as plt


def show(title, table):
    print(f"\n{title}\n\n{table.round(4).to_string()}")


def save(figure, name):
    Path("figures").mkdir(exist_ok=True)
    figure.savefig(f"figures/{name}.png", dpi=120)
    print(f"\nSaved figures/{name}.png")


# %% [markdown]
# ## The data
#
# Each of 200 spectra is the sum of three absorption bands and a little noise. The response
# depends on the heights of the first two, with an error of standard deviation 0.3. In a
# contaminated copy of it, 30 values are too high by 5 to 15.

# %%
spectra = fregre.datasets.load_nir()
clean = spectra.metadata["y_clean"].to_numpy()
contaminated = spectra.metadata["y_contam"].to_numpy()
is_bad = spectra.metadata["outlier"].to_numpy() == 1
print(spectra)

if DRAW:
    ax = spectra.plot(main="Simulated NIR spectra", xlab="Wavelength (nm)", ylab="Absorbance")
    save(ax.figure, "spectra")

    figure, ax = plt.subplots(layout="constrained")
    ax.axline((0, 0), slope=1, color="0.6", linestyle="--", linewidth=1)
    ax.scatter(clean[~is_bad], contaminated[~is_bad], s=16, color="#0072B2", label="correct")
    ax.scatter(clean[is_bad], contaminated[is_bad], s=16, color="#D55E00", label="raised")
    ax.set(xlabel="True response", ylabel="Recorded response", title="15% of responses are wrong")
    ax.legend(loc="upper left")
    save(figure, "responses")

# %% [markdown]
# ## Three losses
#
# Every fit reduces each curve to five principal component scores, and regresses the response on
# those. Only the loss differs: least squares (lm), absolute deviations (l1) or Huber's. R² counts
# the wrong responses like any others, so a fit that rightly ignores them can score below zero.
# With contaminated data, read the robust R² instead.
#
# `scale=1` measures Huber's constant in the units of y, as fdars does. By default it is a
# multiple of a robust scale of the residuals, so that the fit does not depend on those units.

# %%
METHODS = {
    "lm": lambda curves, y: fregre_lm(curves, y, ncomp=5),
    "l1": lambda curves, y: fregre_l1(curves, y, ncomp=5),
    "huber, scale=1": lambda curves, y: fregre_huber(curves, y, ncomp=5, scale=1),
    "huber": lambda curves, y: fregre_huber(curves, y, ncomp=5),
}
fits = {name: method(spectra, contaminated) for name, method in METHODS.items()}
figures = {
    name: {
        "R2 clean": METHODS[name](spectra, clean).r_squared,
        "R2 contaminated": fit.r_squared,
        "robust R2 contaminated": fit.r_squared_robust,
        "mean weight of outliers": fit.weights[is_bad].mean(),
    }
    for name, fit in fits.items()
}
show("Fits to all 200 spectra", pd.DataFrame(figures).T)

# %%
print()
print(fits["huber"].summary())

# %% [markdown]
# ## Huber's constant
#
# A residual of up to `k` times the scale counts as in least squares, and a larger one counts less.
# A small `k` is more robust, but less precise on clean data. Under normal errors the efficiency is
# (E ψ′)² / E ψ², where ψ clips its argument at ±k.

# %%
k = np.array([0.5, 1.0, 1.345, 2.0])
inside = 2 * norm.cdf(k) - 1
efficiency = inside**2 / (inside - 2 * k * norm.pdf(k) + k**2 * (1 - inside))
weights = [fregre_huber(spectra, contaminated, ncomp=5, k=value).weights for value in k]
tradeoff = {
    "efficiency": efficiency,
    "mean weight of regular rows": [w[~is_bad].mean() for w in weights],
    "mean weight of outliers": [w[is_bad].mean() for w in weights],
}
show("Huber's constant", pd.DataFrame(tradeoff, pd.Index(k, name="k")))

# %% [markdown]
# ## Prediction
#
# Now learn from 160 spectra and predict the true response of the other 40. No fit can expect an
# RMSE much below 0.3, the standard deviation of the noise. Wrong training responses make the RMSE
# of least squares six times as large, and hardly change that of L1 or Huber.

# %%
train = spectra.metadata["train"].to_numpy() == 1
truth = clean[~train]
predictions, errors = {}, {}
for name, method in METHODS.items():
    errors[name] = {}
    for label, y in {"clean": clean, "contaminated": contaminated}.items():
        predictions[name] = method(spectra[train], y[train]).predict(spectra[~train])
        errors[name][f"RMSE {label}"] = pred_rmse(truth, predictions[name])
        errors[name][f"R2 {label}"] = pred_r2(truth, predictions[name])
show("Test error after learning from clean or contaminated responses", pd.DataFrame(errors).T)

if DRAW:
    figure, axes = plt.subplots(1, 3, figsize=(9, 3.4), sharey=True, layout="constrained")
    for ax, name in zip(axes, ["lm", "l1", "huber"], strict=True):
        ax.axline((0, 0), slope=1, color="0.6", linestyle="--", linewidth=1)
        ax.scatter(truth, predictions[name], s=16, color="#0072B2")
        ax.set(xlabel="True response", title=name)
    axes[0].set_ylabel("Prediction")
    figure.suptitle("Test samples, after learning from contaminated responses")
    save(figure, "predictions")

# %% [markdown]
# ## What drives a robust fit
#
# The explainers take a fit with any loss. All of them point to the first two components, which
# describe the two bands that the response was made from.

# %%
fit = fits["l1"]
shap = fregre.fregre_shap(fit, spectra)
pdp = fregre.fregre_pdp(fit, spectra, component=1)
ale = fregre.fregre_ale(fit, spectra, component=1)
saliency = fregre.fregre_saliency(fit, spectra).mean_absolute_saliency
drivers = {
    "mean abs SHAP": np.abs(shap.values).mean(axis=0),
    "importance": fregre.fregre_importance(fit, spectra, contaminated).importance,
    "Sobol index": fregre.fregre_sobol(fit, spectra, contaminated).first_order,
    "LIME slope, sample 0": fregre.fregre_lime(fit, spectra, observation=0).attributions,
}
show("The L1 fit, by component", pd.DataFrame(drivers, [f"PC{j}" for j in range(1, 6)]))
print(f"\nSHAP values for {len(shap.values)} samples; a PDP on {len(pdp.grid_values)} points.")
print(f"Over the range of PC1 the PDP moves by {np.ptp(pdp.pdp_curve):.2f}.")
print(f"The ALE of PC1 has {len(ale.bin_counts)} bins.")
print(f"Saliency peaks at {spectra.argvals[saliency.argmax()]:.0f} nm.")

# %% [markdown]
# ## Real spectra: fat in meat
#
# The Tecator data hold 100 absorbances for each sample of minced meat. By custom, samples 1 to
# 172 are for learning and 173 to 215 for testing. We fit them as they are, and again after adding
# 30 percentage points to every seventh fat value.
#
# The last model is a formula. It removes scatter, takes second derivatives and adds quadratic
# terms. On these data, that gains far more than any choice of loss.

# %%
meat = fregre.datasets.load_tecator()
learning, testing = meat[:172], meat[172:215]
fat = learning.metadata["fat"].to_numpy()
responses = {"as measured": fat, "every 7th raised": fat + 30 * (np.arange(172) % 7 == 0)}
formula = "y ~ fpc(savgol(snv(spectra), window=11, polyorder=3, deriv=2), 15, degree=2)"

rmse = {}
for label, y in responses.items():
    predicted = {
        method.__name__: method(learning, y, ncomp=15).predict(testing)
        for method in (fregre_lm, fregre_l1, fregre_huber, fregre_robust)
    }
    curved = fregre_huber(formula, {"y": y, "spectra": learning})
    predicted["fregre_huber, formula"] = curved.predict({"spectra": testing})
    rmse[label] = {name: pred_rmse(testing.metadata["fat"], p) for name, p in predicted.items()}
show("Tecator: test RMSE of fat, in percent", pd.DataFrame(rmse))
