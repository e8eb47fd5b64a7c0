"""Looking inside learners that wrap one another."""

from collections.abc import Iterator
from dataclasses import replace

from fregre.core.learner import Learner, Wrapper


def layers(learner: Learner) -> Iterator[Learner]:
    """The learner, and each one inside it."""
    yield learner
    if isinstance(learner, Wrapper):
        yield from layers(learner.inner)


def innermost(learner: Learner) -> Learner:
    """The learner that all the others wrap."""
    *_, core = layers(learner)
    return core


def without(learner: Learner, stage: type[Wrapper]) -> Learner:
    """The learner without its stages of one kind."""
    if not isinstance(learner, Wrapper):
        return learner
    inner = without(learner.inner, stage)
    return inner if isinstance(learner, stage) else replace(learner, inner=inner)
