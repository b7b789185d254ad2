"""The first row of a diagnosis: before, after, and how each is known."""

from sql_surgeon.pipeline.fix import Fix
from sql_surgeon.trials.baseline import Baseline
from sql_surgeon.units import counted, duration, listed, number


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
    parts = [
        "the rewrite" if fix.rewrite else "",
        counted(len(fix.choices), "new index", "new indexes") if fix.choices else "",
        "new statistics" if fix.cures or fix.stale else "",
        *(f"{setting.name} = {setting.value}" for setting in fix.settings),
    ]
    remedy = f"With {listed(filter(None, parts))}"
    if fix.measured:
        return f"{remedy} it takes {duration(fix.measured.ms_after)} (measured)."
    if trial := fix.benchmark:
        return (
            f"{remedy}, on copies, the time goes from {duration(trial.ms_before)} to"
            f" {duration(trial.ms_after)} (sampled)."
        )
    if fix.plan and fix.selection:
        sampled = fix.selection.sample
        before = fix.selection.without.plan.cost if sampled else baseline.plan.cost
        where = " on the sample" if sampled else ""
        return (
            f"{remedy} the planner's cost{where} goes from {number(before)} to"
            f" {number(fix.plan.cost)} (estimated)."
        )
    if fix.key_checks:
        return (
            f"{remedy} its foreign-key checks stop reading whole tables (from the catalog,"
            " not timed)."
        )
    return f"{remedy} the planner can choose its plan on true row counts (estimated)."
