"""Why each change of a diagnosis is advised."""

from collections.abc import Iterator
from dataclasses import replace

from sql_surgeon.indexes.review import Confirmation
from sql_surgeon.plan.tree import Node
from sql_surgeon.report.advice import Advised, advised_index
from sql_surgeon.report.notes import phrase, sentence
from sql_surgeon.text.quoting import identifier
from sql_surgeon.trials.estimates import Cause, WrongEstimate
from sql_surgeon.trials.index import Index, in_order
from sql_surgeon.trials.verifier import Rows, Verdict
from sql_surgeon.tuning.advice import Advice
from sql_surgeon.tuning.change import (
    AddIndex,
    AddStatistics,
    Analyze,
    DropIndex,
    Maintain,
    Redefine,
    RewriteQuery,
    SetSetting,
)
from sql_surgeon.tuning.evaluator import Evaluation
from sql_surgeon.tuning.search import Search
from sql_surgeon.units import clipped, counted, duration, listed, number


def advised(advice: Advice) -> Iterator[Advised]:
    """Every change with its message. Indexes come the most valuable first."""
    proposal, search, best = advice.proposal, advice.search, advice.best
    for added in proposal.each(AddIndex):
        if key := added.serves:
            gain = (
                f"Spares each check of {identifier(key.name)} a search of"
                f" {counted(key.table.rows, 'row')}."
            )
            yield advised_index(added.index, gain, advice.evidence(added), added.index.bytes, None)
    if search and best:
        yield from _searched_indexes(search, best)
    for analyze in proposal.each(Analyze):
        yield Advised(analyze, _why_analyze(analyze), advice.evidence(analyze))
    for statistics in proposal.each(AddStatistics):
        why = " ".join(map(_wrong_estimate, statistics.cures)) or _credit(statistics.source)
        yield Advised(
            statistics, why or "Gives the planner better estimates.", advice.evidence(statistics)
        )
    for upkeep in proposal.each(Maintain):
        yield Advised(upkeep, sentence(upkeep.cause), "estimated")
    for redefined in proposal.each(Redefine):
        yield Advised(redefined, sentence(redefined.cause), redefined.evidence)
    for setting in proposal.each(SetSetting):
        timed = setting in advice.certain.changes  # against the generic plan
        yield Advised(setting, _why_set(setting), "measured" if timed else advice.evidence(setting))
    if search and (rewrite := proposal.rewrite):
        message = _why_same_rows(rewrite, search.verdicts[rewrite])
        yield Advised(rewrite, message, advice.evidence(rewrite))
    for drop in proposal.each(DropIndex):
        message = (
            f"The query was tried without {identifier(drop.index.name)}."
            " Drop it only if no other statement needs it."
        )
        yield Advised(drop, message, advice.evidence(drop))


def _searched_indexes(search: Search, best: Evaluation) -> Iterator[Advised]:
    indexes = frozenset(c.index for c in best.proposal.each(AddIndex) if not c.serves)
    lacking = {
        index: search.contenders.get(best.proposal.with_indexes(best.indexes - {index}), best)
        for index in indexes
    }
    for index in sorted(in_order(indexes), key=lambda index: -lacking[index].ms):
        gain, other = f"{_credit(index.source)} {_use(index, best)}".lstrip(), lacking[index]
        if len(indexes) > 1 and other.site is best.site and other.plan.cost > best.plan.cost:
            gain += (
                f" Without it the cost is {number(other.plan.cost)}, not {number(best.plan.cost)}."
            )
        evidence, size = best.evidence, index.bytes
        if isinstance(built := search.reviews.get(index), Confirmation) and evidence != "measured":
            gain += (
                f" On {counted(built.rows, 'sampled row')}, its lookup took"
                f" {duration(built.ms_after)} in place of {duration(built.ms_before)}."
            )
            evidence, size = "sampled", built.bytes
        upkeep = search.writes.upkeep(index)
        if not search.problem.bystanders and not search.statement.measured:
            upkeep = replace(upkeep, entries=0, lost_hot=0)  # a share of the counters, and no count
        yield advised_index(index, gain, evidence, size, upkeep)


def _credit(source: str) -> str:
    return "Proposed by the model." if source == "model" else ""


def _is_cut_short(scan: Node) -> bool:
    """Whether a LIMIT or a window of the scan's own subquery stops it."""
    for node in (scan, *scan.ancestors()):
        if node.type in ("Limit", "WindowAgg"):
            return scan.type != "Bitmap Index Scan" and scan.may_stop_early
        if node.role in ("InitPlan", "SubPlan"):
            break
    return False


def _use(index: Index, evaluation: Evaluation) -> str:
    scans = [n for n in evaluation.plan.nodes if evaluation.index_names.get(n.index or "") == index]
    lookups = [condition for scan in scans for condition in scan.conditions("Index Cond")]
    table = index.table.label
    if any(len(lookup.aliases) > 1 for lookup in lookups):
        use = f"Looks up just the rows of {table} that the join needs"
    elif index.shape.method in ("btree", "gist") and any(map(_is_cut_short, scans)):
        use = f"Reads {table} in the wanted order, and stops early"
    elif lookups or index.shape.where or index.shape.method != "btree":
        use = f"Finds the matching rows of {table} directly"
    else:
        use = f"Supplies the rows of {table} in order"
    index_only = index.shape.method == "btree" and any(
        scan.type == "Index Only Scan" for scan in scans
    )
    return f"{use}, from the index alone." if index_only else f"{use}."


def _why_analyze(analyze: Analyze) -> str:
    table = analyze.table
    if analyze.cures:
        return _wrong_estimate(analyze.cures[0])
    if analyze.gap:
        return sentence(analyze.gap)
    if not table.analyzed:
        return f"{table.label} has never been analyzed."
    changes = counted(table.activity.changes_since_analyze, "change")
    return f"{table.label} has had {changes} since it was analyzed."


def _wrong_estimate(wrong: WrongEstimate) -> str:
    condition = clipped(" AND ".join(test.expression.readable for test in wrong.tests))
    keys = listed(test.key.local for test in wrong.tests if test.key)
    if wrong.cause is Cause.DISTINCT:
        table = wrong.access.table
        return (
            f"The statistics give {keys} {counted(table.rows / wrong.expected, 'distinct value')},"
            f" and a sample shows about {float(f'{table.rows / wrong.found:.2g}'):,.0f}. So the"
            f" planner expects {counted(wrong.expected, 'row')} of {table.label} from each lookup,"
            f" where the average is {number(wrong.found)}."
        )
    cause = {
        Cause.STALE: "the table has changed since it was analyzed"
        if wrong.access.table.analyzed
        else "the table has never been analyzed",
        Cause.CORRELATION: f"each alone is estimated well, so {keys} are correlated",
        Cause.EXPRESSION: "the planner has no statistics on that expression",
        Cause.SKEW: "the value is not among those that its statistics list",
        Cause.HISTOGRAM: f"the histogram of {keys} is too coarse",
    }[wrong.cause]
    at_least = "at least " if wrong.is_cut_short else ""
    return (
        f"For {condition} the planner expects {counted(wrong.expected, 'row')},"
        f" and a count finds {at_least}{wrong.found:,.0f}: {cause}."
    )


def _why_set(setting: SetSetting) -> str:
    if setting.cause and setting.cause.code != "stop_gap_timed":
        return sentence(setting.cause)
    if setting.cause:
        return (
            f"{sentence(setting.cause)} As given here it is a stop-gap for this query only:"
            " use SET LOCAL in its transaction, or ALTER FUNCTION ... SET."
        )
    scope = "Set it for this query only."
    if setting.is_stop_gap:
        scope = f"A stop-gap: it forces a plan, and leaves the cause. {scope}"
    return f"{_credit(setting.source)} {scope}".lstrip()


def _why_same_rows(rewrite: RewriteQuery, verdicts: tuple[Verdict, ...]) -> str:
    parts = [phrase(rewrite)]
    if rewrite.proven:
        reasons = "; ".join(dict.fromkeys(step.reason for step in rewrite.steps))
        parts.append(f"Equivalent by rule: {reasons}.")
    elif any(step.may_overflow for step in rewrite.steps):  # its own words say why
        parts.append("Not proven by rule.")
    elif rewrite.steps:
        parts.append(
            "Not proven by rule: where rows tie in the order, it may pick another of them."
        )
    else:
        parts.append("Not proven by rule: read it before you use it.")
    real, *seeded = verdicts
    if real.rows is Rows.SAME:
        parts.append(f"Same rows on this data: {real.detail}.")
    else:
        cause = f": {real.error}" if real.error else ""
        parts.append(f"Its rows were not compared: {real.detail}{cause}.")
    if seeded and seeded[0].rows is Rows.SAME:
        parts.append("Also on copies seeded with NULLs and duplicates.")
    elif seeded:
        parts.append(
            "On copies seeded with NULLs and duplicates both found no rows, which shows little."
        )
    return " ".join(filter(None, parts))
