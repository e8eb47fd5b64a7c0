"""How well a fit classifies samples that it did not learn from."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from fregre.core.classes import likeliest, own_probabilities
from fregre.design.classes import OTHER, OTHER_NAME
from fregre.display import style
from fregre.display.report import Facts, Printable, Report, Table
from fregre.numerics.arrays import Array, Mask

_HEADINGS = {
    "n": "n",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "brier": "Brier score",
}


@dataclass(frozen=True, repr=False, eq=False)
class ClassValidation(Printable):
    """Predicted classes against the true ones. The figures count every sample, flagged or not.

    For `fregre_glm`, the shares and the confusion matrix count a row as often as its weight says.

    Attributes
    ----------
    n : int
        The samples scored.
    accuracy, balanced_accuracy : float
        The share of the samples that are classified correctly, and its mean over the classes.
    brier : float
        Half the squared distance between the probabilities and the true class, averaged over the
        samples. It lies between 0 and 1, and for two classes it is the mean of (p − y)².
    confusion : DataFrame
        Counts, with a row for each true class and a column for each predicted one. Labels that
        the fit has never seen share the row "(other)".
    figures : DataFrame
        The first four in the rows ``all`` and ``unflagged``, then for each level of `by`.
        ``unflagged`` leaves out the unusual curves, which are known before their labels are.
    n_flagged, n_dropped : int
        The unusual curves, and the samples without a label, a prediction or a positive weight.
    response, source : str
        What was predicted, and where the predictions come from.

    Examples
    --------
    >>> from fregre import datasets, fregre_glm
    >>> meat = datasets.load_tecator()
    >>> validation = fregre_glm("I(fat > 20) ~ spectra", meat[:172]).validate(meat[172:215])
    >>> validation.n, validation.accuracy > 0.9
    (43, True)
    """

    n: int
    accuracy: float
    balanced_accuracy: float
    brier: float
    confusion: pd.DataFrame
    figures: pd.DataFrame
    n_flagged: int
    n_dropped: int
    response: str
    source: str
    _samples: pd.DataFrame = field(repr=False)

    @classmethod
    def score(
        cls,
        classes: Any,
        codes: Array,
        probabilities: Array,
        flagged: Mask,
        ids: pd.Index,
        response: str,
        source: str,
        by: Any = None,
        cases: Array | None = None,
    ) -> "ClassValidation":
        """From the `Classes`, the true codes and (n, classes) probabilities; NaN is missing.

        `cases` says how many samples each row stands for.
        """
        cases = np.ones(len(codes)) if cases is None else cases
        scored = ~np.isnan(codes + probabilities[:, 0]) & (cases > 0)
        if not scored.any():
            raise ValueError(f"None of the {len(codes)} samples has both a label and a prediction.")
        codes, probabilities, flagged = codes[scored], probabilities[scored], flagged[scored]
        if (codes == OTHER).all():
            raise ValueError(f"No sample has one of the fit's labels, {classes.labels.tolist()}.")
        predicted, own = likeliest(probabilities), own_probabilities(probabilities, codes)
        columns = {
            "reference": classes.decode(codes),
            "predicted": classes.decode(predicted),
            "probability": probabilities.max(axis=1),
            "correct": predicted == codes,
            "brier": ((probabilities**2).sum(axis=1) - 2 * own + 1) / 2,
            "flagged": flagged,
        }
        samples = pd.DataFrame(columns, ids[scored])
        counted = samples.assign(cases=cases[scored])
        parts = [("all", counted), ("unflagged", counted[~flagged])]
        if by is not None:
            parts += list(counted.groupby(np.asarray(by)[scored], sort=False))
        rows = [_figures(part) for _, part in parts]
        figures = pd.DataFrame(rows, [name for name, _ in parts], list(_HEADINGS))
        counts = np.zeros((len(classes) + 1, len(classes)))
        np.add.at(counts, (codes.astype(int), predicted.astype(int)), cases[scored])
        counts = counts.round(2) if (counts % 1).any() else counts.astype(int)
        true = pd.Index([*classes.labels, *[OTHER_NAME] * bool(counts[OTHER].any())], name="true")
        confusion = pd.DataFrame(counts[: len(true)], true, classes.labels.rename("predicted"))
        left_out = int(flagged.sum()), int((~scored).sum())
        return cls(*rows[0], confusion, figures, *left_out, response, source, samples)

    def to_frame(self) -> pd.DataFrame:
        """A row for each sample: reference, predicted, its probability, correct, brier, flagged."""
        return self._samples.copy()

    def plot(self, ax: Any = None) -> Any:
        """The confusion matrix, shaded by the shares of each true class. Needs ``plot``."""
        return draw_confusion(self.confusion, self.source, self.response, ax)

    def _report(self) -> Report:
        facts = {"Source": self.source, "Unusual curves": f"{self.n_flagged} of {self.n} samples"}
        if self.n_dropped:
            facts["Not scored"] = f"{self.n_dropped} more, without a label, prediction or weight"
        figures = Table(self.figures.rename(columns=_HEADINGS).round(3))
        confusion = Table(self.confusion, "True classes in rows, predicted classes in columns")
        return Report(f"Validation of {self.response}", [Facts(facts), figures, confusion])


def draw_confusion(confusion: pd.DataFrame, title: str, response: str, ax: Any) -> Any:
    """Draw counts with a row for each true class, and return the axes."""
    counts = confusion.to_numpy()
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    ax = style.styled_axes(ax, title, f"Predicted {response}", f"True {response}")
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    style.name_ticks(ax.xaxis, confusion.columns)
    style.name_ticks(ax.yaxis, confusion.index)
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if shares[row, column] > 0.5 else style.INK
        ax.text(column, row, str(count), ha="center", va="center", color=colour)
    return ax


def _figures(samples: pd.DataFrame) -> tuple[int, float, float, float]:
    cases, classes = samples["cases"].to_numpy(), pd.factorize(samples["reference"])[0]
    sums = (
        samples[["correct", "brier"]].mul(cases, axis=0).assign(cases=cases).groupby(classes).sum()
    )
    accuracy, brier = sums[["correct", "brier"]].sum() / (cases.sum() or np.nan)
    return len(samples), accuracy, float((sums["correct"] / sums["cases"]).mean()), brier
