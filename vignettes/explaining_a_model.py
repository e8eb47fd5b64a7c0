# %% [markdown]
# # Explaining a model
#
# What does a fat calibration look at, and why did it give one sample its value? We fit a
# quadratic model to second-derivative spectra, and then explain it. It needs the `plot` extra.

# %%
import fregre

meat = fregre.datasets.load_tecator()
learning, testing = meat[:172], meat[172:215]
fit = fregre.fregre_huber("fat ~ fpc(savgol(snv(spectra), deriv=2), 6, degree=2)", learning)

# %% [markdown]
# ## Which inputs matter
#
# The inputs are the six component scores. Importance is the R² lost when one of them is shuffled,
# here on samples that the fit has not seen. The first component does nearly all the work.

# %%
importance = fregre.fregre_importance(fit, testing)
print(importance)
importance.plot()

# %% [markdown]
# ## How they act
#
# Partial dependence shows the curvature that `degree=2` allows, with a grey line for each sample.
# Friedman's H² is the share of two inputs' joint effect that is due to their interaction.

# %%
fregre.fregre_pdp(fit, component=1).plot()
print(fregre.fregre_friedman(fit, component_j=1, component_k=2))

# %% [markdown]
# ## Which wavelengths
#
# Saliency shows how much each wavelength contributes to the predictions. Fat absorbs near 930 nm,
# so a good model should rely on that region.

# %%
saliency = fregre.fregre_saliency(fit)
print(f"Saliency peaks at {saliency.argvals[saliency.mean_absolute_saliency.argmax()]:.0f} nm.")
saliency.plot()

# %% [markdown]
# ## One prediction
#
# SHAP values divide the difference between a sample's prediction and the mean prediction among the
# inputs. The counterfactual is the smallest change to the sample's preprocessed spectrum that would
# make the model predict 20% fat.

# %%
shap = fregre.fregre_shap(fit, testing, background="training")
print(shap.to_frame().iloc[0].round(2))
print(f"{shap.base_value:.2f} + {shap.values[0].sum():.2f} = {fit.predict(testing)[0]:.2f}")
shap.plot()
fregre.fregre_counterfactual(fit, testing, observation=0, target_value=20).plot()

# %% [markdown]
# ## Would other samples give the same explanation?
#
# The bootstrap refits the model to resampled rows. A rank correlation near 1 means that the order
# of the coefficients by size hardly changes.

# %%
print(fregre.fregre_stability(fit, n_boot=50))
