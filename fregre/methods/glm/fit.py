"""The results of `fregre_glm`."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fregre.arguments import one_of
from fregre.core.calibration import read_rows
from fregre.core.training import Training
from fregre.methods.glm.analysis import GlmAnalysis, LogisticAnalysis
from fregre.methods.glm.printouts import GlmPrinter
from fregre.methods.linear.fit import CoefficientFit
from fregre.results.class_fit import ClassFit
from fregre.results.class_validation import ClassValidation
from fregre.results.fit import Attribute, Figure, Fit, per_sample


class _Classifier(ClassFit):
    """A logistic fit as it predicts, screens and validates classes."""

    _weights_count_cases = True


class FregreGLM(CoefficientFit):
    """A logistic or Poisson regression on curves: link(E y) = a + ∫(x(t) − μ(t)) β(t) dt + zᵀγ.

    Its coefficients, β(t), standard errors, components and their methods are as in `FregreRobust`,
    on the scale of the link.

    Attributes
    ----------
    family : {"binomial", "poisson"}
    fitted_values, residuals : shape (n,)
        The fitted probabilities or mean counts, and the responses less those.
    deviance, null_deviance, log_likelihood, aic, bic : float
        As in R, over the rows learned from. A robust fit has None for `aic` and `bic`.
    dispersion : float
        The variance of the counts over their mean, if that is clearly above 1; else 1.
    firth : bool
        Whether Firth's penalty was needed to keep the coefficients finite.
    weights, curve_weights : shape (n,)
        The robustness weights, from 0 to 1, and the factor in them that is due to the curve.

    Examples
    --------
    >>> from fregre import datasets, fregre_glm
    >>> fregre_glm("round(fat) ~ fpc(spectra, 5)", datasets.load_tecator(), family="poisson").family
    'poisson'
    """

    _analysis_type, _printer_type = GlmAnalysis, GlmPrinter

    family = Attribute(lambda fit: fit._model.family.name)
    deviance = Figure(lambda fit: fit._analysis.criteria["deviance"])
    null_deviance = Figure(lambda fit: fit._analysis.criteria["null_deviance"])
    log_likelihood = Figure(lambda fit: fit._analysis.criteria["log_likelihood"])
    dispersion = Figure(lambda fit: fit._analysis.estimate.dispersion)
    firth = Figure(lambda fit: fit._training.learned.root.is_firth)
    weights = per_sample("weight", lambda fit: fit._training.robust_weights)
    curve_weights = per_sample(
        "curve_weight", lambda fit: fit._training.of_all_rows(fit._training.learned.curve_weights)
    )

    @property
    def _classifier(self) -> ClassFit:
        return _Classifier(self._calibration, self._live, self._stored)

    def predict(  # type: ignore[override]
        self,
        newdata: Any = None,
        scalar_covariates: Any = None,
        type: str = "response",
        *,
        interval: str | None = None,
        level: float = 0.95,
        back_transform: bool = False,
    ) -> Any:
        """Predict the probability, the mean count, the linear predictor or the class.

        Parameters
        ----------
        newdata, scalar_covariates, level, back_transform : optional
            As for `Fit.predict`.
        type : {"response", "link", "class", "prob"}
            The mean count or the probability of the second class; its logarithm or logit; the
            more probable label; or a DataFrame with the probability of each class.
        interval : {None, "confidence", "prediction"}
            For the "response" or the "link". Only a count has a prediction interval.

        Examples
        --------
        >>> from fregre import datasets, fregre_glm
        >>> meat = datasets.load_tecator()
        >>> fregre_glm("I(fat > 20) ~ spectra", meat[:172]).predict(meat[172:175], type="class")
        array([ True,  True, False])
        """
        calibration, model = self._calibration, self._model
        of_classes = ["class", "prob"] if calibration.classes else []
        if one_of("type", type, ["response", "link", *of_classes]) == "response":
            options: Any = {"interval": interval, "level": level, "back_transform": back_transform}
            return Fit.predict(self, newdata, scalar_covariates, **options)
        if interval not in (None, "confidence" if type == "link" else None):
            raise ValueError(f'type="{type}" has no interval={interval!r}. Use type="response".')
        if type != "link":
            return self._classifier.predict(newdata, scalar_covariates, type=type)
        new = read_rows(calibration.reader, newdata, scalar_covariates)
        if new is None:
            new = replace(self._training.samples, complete=None, index=self._training.index)
        link = calibration.uncertainty.link  # type: ignore[attr-defined]
        limits = link.limits(link.forecast(model, new.data, 1.0), "confidence", level)
        if interval is None:
            return new.label(limits[:, 0], "link")
        return pd.DataFrame(new.restore(limits), new.index, ["fit", "lwr", "upr"])

    def transfer(self, *arguments: Any, **keywords: Any) -> Any:
        """A fit with a link function cannot be transferred."""
        raise TypeError(
            "transfer() corrects predictions on a linear scale, and fregre_glm has a link "
            "function. Fit again with samples from both instruments."
        )


class FregreLogistic(FregreGLM):
    """A `FregreGLM` of two classes. It is validated and screened as a classifier.

    Attributes
    ----------
    classes : Index
        The two labels. The model is for the probability of the second.
    probabilities, predicted_classes : shape (n,)
        That probability for each training sample, and its more probable label.
    accuracy : float
        The share of the training samples that are classified correctly, weighted as in the fit.

    Examples
    --------
    >>> from fregre import datasets, fregre_glm
    >>> fregre_glm("I(fat > 20) ~ fpc(spectra, 3)", datasets.load_tecator()).classes.tolist()
    [False, True]
    """

    _analysis_type = LogisticAnalysis
    _reported_panels = ("beta", "cv", "scores", "distances")

    fitted_values = probabilities = per_sample("fit", lambda fit: fit._training.fitted_values)
    residuals = per_sample("residual", lambda fit: fit._training.residuals)
    predicted_classes = Attribute(lambda fit: fit.predict(type="class"))
    accuracy = Figure(lambda fit: _accuracy(fit._training))
    classes = Attribute(lambda fit: fit._classifier.classes)
    y = Attribute(lambda fit: fit._classifier.y)
    r_squared = Figure(lambda fit: fit._classifier.r_squared)

    def outliers(self, newdata: Any = None, scalar_covariates: Any = None) -> pd.DataFrame:
        """Say which labels and curves look wrong, as `FregreAutoClasses.outliers` does."""
        return self._classifier.outliers(newdata, scalar_covariates)

    def validate(  # type: ignore[override]
        self, newdata: Any = None, y: Any = None, scalar_covariates: Any = None, *, by: Any = None
    ) -> ClassValidation:
        """Score the predicted classes, as `FregreAutoClasses.validate` does."""
        return self._classifier.validate(newdata, y, scalar_covariates, by=by)

    def _augmented(self, *arguments: Any) -> pd.DataFrame:
        return self._classifier._augmented(*arguments)


def _accuracy(training: Training[Any]) -> float:
    return float(np.average(np.abs(training.residuals) < 0.5, weights=training.prior_weights))
