"""Which kernel learners are tried."""

from itertools import product

from fregre.methods.auto.kernel import LINEAR, KernelLearner, skewness
from fregre.methods.auto.table import Table, View

# Inverse length scales of the Matérn kernel.
GENTLE, BENT, LOCAL = 0.5, 1.3, 3.0
# From this skewness on, some models are also fitted to the response's square root.
_SKEWED = 1.0
_PLAIN_PRIOR = 5.0

_SNV = (False, True)
_ALL_VIEWS = [View(snv) for snv in _SNV] + [View(*v) for v in product(_SNV, (1, 2), range(3))]
_MAIN_VIEWS = [View(snv, order, 1) for snv, order in product(_SNV, range(3))]
_SHARP_VIEWS = [View(snv, order, order // 2) for snv, order in product(_SNV, range(3))]
_SHIFT_INVARIANT = View(shift_invariant=True)
_PARTS = [(0, 2), (1, 3), (2, 4), (0, 1), (1, 2), (2, 3), (3, 4)]


def _roots(table: Table) -> tuple[bool, ...]:
    return (False, True) if table.y.ndim == 1 and abs(skewness(table.y)) > _SKEWED else (False,)


def full_bank(table: Table) -> list[KernelLearner]:
    """The learners to average: 97 models, and more for skew, covariates or several curves."""
    roots, inputs = _roots(table), len(table.features.views)
    learners = [KernelLearner(view, (LINEAR, BENT), roots=roots) for view in _ALL_VIEWS]
    learners += [KernelLearner(view, (LINEAR, GENTLE), "band weights") for view in _SHARP_VIEWS]
    for view in _MAIN_VIEWS:
        learners.append(KernelLearner(view, (LINEAR, GENTLE), "unit spread", roots=roots))
        learners += [KernelLearner(view, (GENTLE,), "unit spread", part) for part in _PARTS]
        if inputs > 1:
            learners += [KernelLearner(view, (LINEAR, BENT), position=j) for j in range(inputs)]
        if table.features.products:
            learners.append(KernelLearner(view, (GENTLE, BENT), covariates="joint"))
            learners.append(KernelLearner(view, (BENT,), covariates="curved"))
            learners.append(KernelLearner(view, (LINEAR, BENT), covariates="none"))
    if any(table.features.pooled):
        kernels = (LINEAR, GENTLE, BENT)
        learners.append(KernelLearner(_SHIFT_INVARIANT, kernels, "unit spread", roots=roots))
    return learners


def linear_bank(table: Table) -> list[KernelLearner]:
    """The learners whose models are linear in the curves: 38, and more for several curves."""
    inputs, learners = len(table.features.views), []
    for view in _ALL_VIEWS:
        learners += [KernelLearner(view, (LINEAR,)), KernelLearner(view, (LINEAR,), "band weights")]
    for view in _MAIN_VIEWS:
        learners += [KernelLearner(view, (LINEAR,), "unit spread", p) for p in [(0, 4), *_PARTS]]
        if inputs > 1:
            learners += [KernelLearner(view, (LINEAR,), position=j) for j in range(inputs)]
        if table.features.products:
            learners.append(KernelLearner(view, (LINEAR,), covariates="none"))
    return [learner for learner in learners if learner.is_linear]


def prior(learner: KernelLearner) -> float:
    """Models of the plain curves are few in the bank, and so each of them counts for more."""
    return _PLAIN_PRIOR if learner.view.order == 0 and learner.scaling == "none" else 1.0


def screening_bank(table: Table, linear: bool = False) -> list[KernelLearner]:
    """The few learners from which the screen gets its held-out errors.

    For a `linear` fit they are linear too, since rows that do a kernel no harm may ruin that.
    """
    roots = _roots(table)
    learners = [
        KernelLearner(View(False), (LINEAR,)),
        KernelLearner(View(True, 1, 1), (LINEAR,)),
        KernelLearner(View(False, 1, 0), (GENTLE,), roots=roots),
        KernelLearner(View(True, 2, 1), (GENTLE,), roots=roots),
        KernelLearner(View(False, 2, 1), (LINEAR,), "band weights"),
    ]
    if table.features.products:
        learners.append(KernelLearner(View(False), (GENTLE,), covariates="joint"))
    if linear:
        learners.append(KernelLearner(View(False, 1, 1), (LINEAR,), "unit spread"))
    return [learner for learner in learners if learner.is_linear or not linear]
