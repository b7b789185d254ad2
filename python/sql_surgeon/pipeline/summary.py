"""The first row of a diagnosis: before, after, and how each is known."""

from sql_surgeon.pipeline.fix import Fix
from sql_surgeon.record import Benchmark
from sql_surgeon.trials.baseline import Baseline
from sql_surgeon.units import counted, duration, number


def summary(baseline: Baseline, fix: Fix) -> str:
    return f"{_before(baseline)} {_after(baseline, fix)}"


def _before(baseline: Baseline) -> str:
    if baseline.plan.ran:
        return f"The query took {duration(baseline.plan.total_ms)}."
    if baseline.stopped_after_ms:
        return f"The query did not finish in {duration(baseline.stopped_after_ms)}."
    return "The query was not run."


def _after(baseline: Baseline, fix: Fix) -> str:
    if fix.is_empty:
        return fix.why_nothing or "No index is advised."
    remedy = f"With {counted(len(fix.choices), 'new index', 'new indexes')}"
    if fix.benchmark and fix.benchmark.evidence == "measured":
        return f"{remedy} it takes {duration(fix.benchmark.ms_after)} (measured)."
    if not fix.plan or not fix.selection:
        return (
            f"{remedy} its foreign-key checks stop reading whole tables (from the catalog,"
            " not timed)."
        )
    before, after = number(fix.selection.without.plan.cost), number(fix.plan.cost)
    where = " on the sample" if fix.selection.sample else ""
    change = f"{remedy} the planner's cost{where} falls from {before} to {after}"
    return (
        f"{change} (estimated)." if not fix.benchmark else f"{change}; {_sampled(fix.benchmark)}."
    )


def _sampled(benchmark: Benchmark) -> str:
    return (
        f"on copies, the time goes from {duration(benchmark.ms_before)} to"
        f" {duration(benchmark.ms_after)} (sampled)"
    )
