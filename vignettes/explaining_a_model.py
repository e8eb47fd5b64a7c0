# %% [markdown]
# # Explaining a model
#
# What does a fat calibration look at, and why did it give one sample its value? We take a curved
# model of second-derivative spectra and question it. It needs the `plot` extra.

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
# Partial dependence shows the bend that `degree=2` allows, with a grey line for each sample.
# Friedman's H² is the share of two inputs' joint effect that is due to their interaction.

# %%
fregre.fregre_pdp(fit, component=1).plot()
print(fregre.fregre_friedman(fit, component_j=1, component_k=2))

# %% [markdown]
# ## Which wavelengths
#
# Saliency spreads each score's contribution over its component. Fat absorbs near 930 nm, so a
# sound model should look there.

# %%
saliency = fregre.fregre_saliency(fit)
print(f"Saliency peaks at {saliency.argvals[saliency.mean_absolute_saliency.argmax()]:.0f} nm.")
saliency.plot()

# %% [markdown]
# ## One prediction
#
# SHAP values lead from the mean prediction of the training samples to that of a new one. The
# counterfactual is the least change of its preprocessed spectrum that would make it 20% fat.

# %%
shap = fregre.fregre_shap(fit, testing, background="training")
print(shap.to_frame().iloc[0].round(2))
print(f"{shap.base_value:.2f} + {shap.values[0].sum():.2f} = {fit.predict(testing)[0]:.2f}")
shap.plot()
fregre.fregre_counterfactual(fit, testing, observation=0, target_value=20).plot()

# %% [markdown]
# ## Would other samples tell the same story?
#
# The bootstrap learns the model again and again. A rank correlation near 1 means that the order of
# the coefficients by size hardly changes.

# %%
print(fregre.fregre_stability(fit, n_boot=50))
