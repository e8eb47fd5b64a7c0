"""A covering design: few cases, in which every pair (or triple) of features occurs."""

from functools import cache
from itertools import combinations, product

from tests.equivalence import features

works = cache(features.works)


def cover(table, rules, strength=2):
    """Cases (rule, features) in which every workable set of `strength` features occurs.

    The construction is greedy, as in AETG (Cohen, Dalal, Fredman and Patton, 1997). Models are
    chosen first and the rules reuse them, so that many cases share the fit that they compare with.
    """
    models, missing = [], _sets(table, strength)
    while missing:
        start = next(iter(missing))
        if model := complete(table, start, missing=missing, strength=strength):
            models.append(model)
        _remove(missing, [start, *combinations(model or (), strength)])

    cases, uses = [], dict.fromkeys(models, 0)
    for rule in rules:
        missing = _sets(table, strength - 1, rule)
        usable = [model for model in uses if all(works(rule, each) for each in model)]
        while missing:
            start = next(iter(missing))
            model = max(
                (model for model in usable if set(start) <= set(model)),
                key=lambda model: (_gain(model, missing, strength - 1), -uses[model]),
                default=None,
            ) or complete(table, start, [rule], missing, strength - 1)
            if model:
                cases.append((rule, model))
                uses[model] = uses.get(model, 0) + 1
            _remove(missing, [start, *combinations(model or (), strength - 1)])

    # A model that no rule has needed may still be the only one to hold some set of features.
    for position, model in enumerate(model for model, count in uses.items() if not count):
        suitable = [rule for rule in rules if all(works(rule, each) for each in model)]
        cases.append((suitable[position % len(suitable)], model))
    return cases


def complete(table, given, others=(), missing=(), strength=2):
    """A model that holds `given` and works with `others`, or None if there is none.

    Each free choice takes the feature that adds most of the `missing` sets, or else the first.
    """

    def extend(chosen):
        if len(chosen) == len(table):
            return chosen
        rows = table[len(chosen)]
        later = [row for rest in table[len(chosen) + 1 :] for row in rest if row in given]
        options = [each for each in given if each in rows] or [
            row for row in rows if all(works(row, each) for each in (*chosen, *later, *others))
        ]
        options.sort(key=lambda row: -_gain((*chosen, row, *later), missing, strength))
        return next(filter(None, (extend((*chosen, row)) for row in options)), None)

    return extend(())


def case_name(*features):
    return "-".join(each.name for each in features)


def _sets(table, size, *others):
    """Every set of `size` features that work in pairs, as the keys of a dict to keep the order."""
    return dict.fromkeys(
        chosen
        for lists in combinations(table, size)
        for chosen in product(*lists)
        if all(works(*pair) for pair in combinations((*chosen, *others), 2))
    )


def _gain(chosen, missing, size):
    return sum(each in missing for each in combinations(chosen, size))


def _remove(missing, covered):
    for each in covered:
        missing.pop(each, None)
