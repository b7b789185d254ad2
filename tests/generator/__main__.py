"""The long run: python -m tests.generator [--rewrites N] [--seed N], beside a scratch server."""

import argparse
import itertools
import logging
import sys
import time
from collections import Counter

import psycopg

from tests.generator.comparison import RULE_NAMES, Comparer
from tests.generator.statements import SHAPES

_BATCH = 100
_SHOWN_FOR_A_RULE = 5


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rewrites", type=int, default=20_000, help="stop after comparing so many")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
    arguments, started, differences = parser.parse_args(), time.monotonic(), Counter()

    logging.getLogger("psycopg").setLevel(logging.ERROR)  # it warns of errors that it also raises

    def report(difference):
        differences[difference.rule] += 1
        if differences[difference.rule] <= _SHOWN_FOR_A_RULE:
            print(difference, flush=True)

    with psycopg.connect(
        autocommit=True, prepare_threshold=None, options="-c jit=off"
    ) as connection:
        connection.execute("CREATE ROLE reader")
        comparer = Comparer(connection)
        for batch, shape in enumerate(itertools.cycle(arguments.shapes)):
            if comparer.fired.total() >= arguments.rewrites:
                break
            comparer.explore(shape, _BATCH, f"{arguments.seed} {batch}", report)
            if shape == arguments.shapes[-1]:
                print(f"{comparer.fired.total():,} rewrites so far", file=sys.stderr)
    print(f"{'rule':24}rewrites  differences")
    for rule in dict.fromkeys([*RULE_NAMES, *differences]):
        print(f"{rule:24}{comparer.fired[rule]:8,}{differences[rule]:13,}")
    print(
        f"{comparer.fired.total():,} rewrites of {comparer.statements:,} statements,"
        f" {differences.total():,} differences, in {time.monotonic() - started:,.0f} s"
    )
    return 1 if differences else 0


if __name__ == "__main__":
    sys.exit(main())
