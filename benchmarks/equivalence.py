"""The equivalence tests over every triple of features, where the test suite covers every pair.

    python benchmarks/equivalence.py                       # all cases
    python benchmarks/equivalence.py --part 2/4            # the second quarter of them
    python benchmarks/equivalence.py -k sign_of_y smooth   # those whose names hold every word

It prints each case that fails, and then exits with status 1.
"""

import argparse
import sys
import time
import warnings
from collections import Counter, defaultdict
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from fregre import ExtrapolationWarning, FregreWarning
from tests.equivalence.covering import case_name, cover
from tests.equivalence.model import model_of
from tests.equivalence.rules import RULES
from tests.equivalence.table import TABLE


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("-k", nargs="+", default=[], metavar="WORD", help="words of a case's name")
    parser.add_argument("--part", default="1/1", metavar="I/N", help="run part I of N")
    parser.add_argument("--list", action="store_true", help="name the cases without running them")
    options = parser.parse_args()
    part, parts = map(int, options.part.split("/"))
    if not 1 <= part <= parts:
        parser.error(f"--part needs 1 <= I <= N; got {options.part}.")

    # The cases of one model run together, so that they share its fit.
    rules_of = defaultdict(list)
    for rule, features in cover(TABLE, RULES, strength=3):
        if all(word in case_name(rule, *features) for word in options.k):
            rules_of[features].append(rule)
    models = list(rules_of)[part - 1 :: parts]
    cases = [(rule, features) for features in models for rule in rules_of[features]]
    if options.list:
        print(*(case_name(rule, *features) for rule, features in cases), sep="\n")
        return 0

    for category in RuntimeWarning, FregreWarning:  # as in the test suite
        warnings.simplefilter("error", category)
    warnings.simplefilter("ignore", ExtrapolationWarning)
    failures, start = Counter(), time.process_time()
    for rule, features in cases:
        try:
            rule.check(model_of(features))
        except Exception as error:
            failures[rule.name] += 1
            print(f"{case_name(rule, *features)}: {type(error).__name__}: {error}", flush=True)
    seconds = time.process_time() - start
    print(f"{failures.total()} of {len(cases)} cases failed, in {seconds:.0f} s of CPU time.")
    for name, count in failures.most_common():
        print(f"{count:6} {name}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
