"""What users can do with any fit of classes: predict, screen and validate."""

from typing import Any

import numpy as np
import pandas as pd

from fregre.arguments import one_of
from fregre.core.calibration import read_rows
from fregre.core.classes import (
    class_probabilities,
    label_residuals,
    likeliest,
    own_probabilities,
)
from fregre.core.curve_limits import DISTANCES
from fregre.core.references import read_with_references, tables_in, with_own_weights
from fregre.core.training import Training
from fregre.design.data import Samples
from fregre.numerics.arrays import Array, Mask
from fregre.results.class_validation import ClassValidation
from fregre.results.fit import Attribute, Figure, Fit, per_sample
from fregre.results.outliers import RESIDUAL_CUTOFF
from fregre.results.validating import in_outer_folds, read_levels


class ClassFit(Fit):
    """A fit of classes. Its model has a method `probabilities(data)`.

    Attributes
    ----------
    classes : Index
        The labels, in the order of the columns of probabilities.
    y, fitted_values : shape (n,)
        The given and the predicted label of each training sample.
    residuals : shape (n,)
        One less the probability of the given label.
    r_squared : float
        The share by which the Brier score is below that of the class frequencies.
    """

    classes = Attribute(lambda fit: fit._calibration.classes.labels)
    y = Attribute(lambda fit: fit._labels(fit._training.y, None, fit._calibration.response))
    fitted_values = Attribute(lambda fit: fit.predict(type="class"))
    residuals = per_sample(
        "residual", lambda fit: 1 - own_probabilities(fit._probabilities(None), fit._training.y)
    )
    r_squared = Figure(lambda fit: _brier_skill(fit._probabilities(None), fit._training))

    # Whether a validation counts a row as often as its prior weight says.
    _weights_count_cases = False

    def predict(
        self,
        newdata: Any = None,
        scalar_covariates: Any = None,
        *,
        type: str = "class",
        **more: Any,
    ) -> Any:
        """Classify new samples.

        Parameters
        ----------
        newdata, scalar_covariates : optional
            As for `Fit.predict`. By default the training samples.
        type : {"class", "prob"}
            The most probable label, or a DataFrame with the probability of each class. A row
            with a missing value or an unusable curve gets None or NaN.
        """
        if more:
            raise TypeError(f'A class has no {min(more)}=. Use type="prob" for its probability.')
        one_of("type", type, ["class", "prob"])
        new = read_rows(self._calibration.reader, newdata, scalar_covariates, keep_gaps=True)
        probabilities = self._probabilities(new)
        if type == "class":
            return self._labels(likeliest(probabilities), new, "class")
        index = self._training.index if new is None else new.index
        return pd.DataFrame(probabilities, index, self.classes)

    def _probabilities(self, new: Samples | None) -> Array:
        if new is None:
            return self._training.model.probabilities(self._training.samples.data)
        return new.restore(class_probabilities(self._calibration, new.data))

    def _labels(self, codes: Array, new: Samples | None, name: str) -> Any:
        labels = self._calibration.classes.decode(codes)  # type: ignore[union-attr]
        index = self._training.index if new is None else new.index
        return labels if index is None else pd.Series(labels, index, name=name)

    def outliers(self, newdata: Any = None, scalar_covariates: Any = None) -> pd.DataFrame:
        """Say which labels look wrong, and which curves are unlike the training curves.

        The columns are those of `Fit.outliers`. ``std_residual`` is the deviance residual, which
        exceeds 3 if the sample's label has a probability below about 1%. ``kind`` is "regular",
        "suspect label", "unusual curve", "unusual covariate" or "incomplete". `fregre_auto` adds
        ``looks_like``, the class that is likeliest for models that did not see the sample.
        """
        return self._outliers(self._read(newdata, scalar_covariates, response=True))

    def _suspect_labels(self) -> Mask:
        """The training rows whose label the fit has found to be suspect."""
        return self._training.set_aside & self._training.has_weight

    def _outliers(self, new: Samples | None) -> pd.DataFrame:
        if new is None:
            training, residuals = self._training, self._analysis.standardised_residuals
            limits, distances, cutoffs = self._analysis.own_distances
            rows, weights = Samples(training.call.data), training.robust_weights
            rejected, ids = self._suspect_labels(), training.ids
        else:
            rows, ids, limits = new, new.ids, self._calibration.curve_limits
            distances, cutoffs = limits.distances(new.data)
            residuals = weights = np.full(len(new.data), np.nan)
            rejected = np.zeros(len(new.data), bool)
            if new.data.y is not None:
                probabilities = class_probabilities(self._calibration, new.data)
                residuals = label_residuals(probabilities, new.data.y)
        # A sample gets the first kind that applies to it.
        kinds = {
            "unusual covariate": limits.unusual_covariates(rows.data),
            "unusual curve": (distances > cutoffs).any(axis=1),
            "suspect label": rejected | (residuals > RESIDUAL_CUTOFF),
            "regular": np.ones(len(rows.data), bool),
        }
        first = rows.restore(np.argmax(list(kinds.values()), axis=0))
        values = rows.restore(np.column_stack([residuals, weights, distances]))
        table = pd.DataFrame(values, ids, ["std_residual", "weight", *DISTANCES])
        table["kind"] = np.array([*kinds, "incomplete"])[np.nan_to_num(first, nan=-1).astype(int)]
        table["flagged"] = table["kind"] != "regular"
        named = dict(zip(DISTANCES, cutoffs.tolist(), strict=True))
        table.attrs["cutoffs"] = {"std_residual": RESIDUAL_CUTOFF, **named}
        return table

    def validate(  # type: ignore[override]
        self, newdata: Any = None, y: Any = None, scalar_covariates: Any = None, *, by: Any = None
    ) -> ClassValidation:
        """Score the classes that are predicted for new samples, or in ten outer folds.

        The arguments are those of `Fit.validate`; `y` holds labels.
        """
        fit = self._calibration
        if newdata is not None:
            new = read_with_references(fit.reader, newdata, scalar_covariates, y)
            if new.data.y is None:
                raise ValueError("A validation needs the labels of the new samples. Pass y=.")
            codes, probabilities = new.restore(new.data.y), self._probabilities(new)
            source, weights = self._source(new), with_own_weights(fit, new, newdata).data.weights
            weights = None if weights is None else new.restore(weights)
            if (by := read_levels(new, by, tables_in(newdata), (y, scalar_covariates))) is not None:
                by = pd.Series(by, new.of_complete(np.arange(len(new)))).reindex(range(len(new)))
        elif y is not None or scalar_covariates is not None:
            raise ValueError(
                "y or scalar_covariates was given without newdata. Pass the curves too."
            )
        else:
            new, call = None, self._training.call
            codes, by = call.data.y, read_levels(call.samples, by, call.columns)
            probabilities, source = in_outer_folds(
                self._analysis, class_probabilities, len(self.classes)
            )
            weights = call.data.weights
        kinds = self._outliers(new)["kind"]
        flagged = kinds.str.startswith("unusual").to_numpy(bool)
        scored = fit.classes, codes, probabilities, flagged, kinds.index, fit.response, source, by
        return ClassValidation.score(*scored, weights if self._weights_count_cases else None)

    def _source(self, new: Samples) -> str:
        if self._live is None:
            return "Test samples (a fit without data cannot tell if they were in its training set)"
        model = self._calibration.model
        known = {row.tobytes() for row in self._training.features.astype(np.float32)}
        seen = sum(row.tobytes() in known for row in model.features_of(new.data).astype(np.float32))
        return f"Test samples, of which {seen} were in the training set" if seen else "New samples"

    def _augmented(
        self, newdata: Any, covariates: Any, level: float, limits: Any, back_transform: bool
    ) -> pd.DataFrame:
        if limits is not None:
            raise TypeError("limits= is for predicted numbers, and this fit predicts classes.")
        return augmented_classes(self, newdata, covariates)

    def transfer(self, *arguments: Any, **keywords: Any) -> Any:
        """A fit of classes cannot be transferred."""
        raise TypeError(
            f"transfer() corrects predicted numbers, and this fregre_{self.method} fit predicts "
            "classes. Fit again with samples from both instruments."
        )


def _brier_skill(probabilities: Array, training: Training[Any]) -> float:
    weights = training.call.data.weights_or_ones
    indicators = training.y[:, None] == np.arange(probabilities.shape[1])
    shares = np.average(indicators, axis=0, weights=weights)
    of_model, of_shares = (weights @ (indicators - each) ** 2 for each in (probabilities, shares))
    return float(1 - of_model.sum() / of_shares.sum())


def augmented_classes(fit: ClassFit, newdata: Any, covariates: Any) -> pd.DataFrame:
    """The table of `augment`: the class, its probability, the given label and the flags."""
    new = fit._read(newdata, covariates, response=True)
    probabilities, table = fit._probabilities(new), fit._outliers(new)
    columns = {"class": likeliest(probabilities), "probability": probabilities.max(axis=1)}
    if new is None or new.data.y is not None:
        columns["observed"] = fit._training.y if new is None else new.restore(new.data.y)
    for position, (name, values) in enumerate(columns.items()):
        labels = values if name == "probability" else np.asarray(fit._labels(values, new, name))
        table.insert(position, name, labels)
    return table
