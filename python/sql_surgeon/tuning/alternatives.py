"""The runners-up that are worth a note, and the reasons why others were ruled out."""

from collections.abc import Iterator

from sql_surgeon.indexes.review import Confirmation
from sql_surgeon.notes import Note, note
from sql_surgeon.trials.index import in_order
from sql_surgeon.tuning.change import AddStatistics, Analyze, SetSetting
from sql_surgeon.tuning.evaluator import Evaluation
from sql_surgeon.tuning.search import Search
from sql_surgeon.tuning.sites import Copies

_NEARLY = 0.7  # of the time saved
_FAR_FASTER = 3
_MUCH_SMALLER = 1 / 3
_LEAST_SAVING_BYTES = 2**20


def notes_on(search: Search, best: Evaluation) -> Iterator[Note]:
    """Notes on the winner and its rivals: its risks, what was rejected, and what else would do."""
    yield from best.remarks
    yield from best.risks
    # One of each kind is enough: the others are variants of it that failed alike.
    yield from {r.reason.code: r.reason for r in reversed(search.rejections)}.values()
    rivals = [e for e in search.ranked() if e.proposal and e.proposal != best.proposal]
    if best.proposal:
        yield from what_was_checked(search, best)
        near = [e for e in rivals if 1 - e.ratio >= _NEARLY * (1 - best.ratio) > 0]
        yield from _of_one_kind(best, near)
        yield from _stop_gap_or_index(best, near)
        yield from _smaller(search, best, near)
    else:
        yield from _too_dear(search, [e for e in rivals if e.ratio * _FAR_FASTER < 1])


def what_was_checked(search: Search, best: Evaluation) -> Iterator[Note]:
    # Nobody doubts that what serves one value of a unique column serves the next.
    if others := [e for e in best.others or () if not e.values.is_of_unique_column]:
        values = [note("value_checked", values=e.values, effect=_effect(e)) for e in others]
        yield note("other_values_checked", values=values)
        if any(isinstance(e.site, Copies) and not e.site.complete for e in others):
            yield note("other_values_on_sample")
    readers = [s for s in search.problem.bystanders if any(map(s.could_use, best.indexes))]
    if readers and not best.risks:
        yield note("neighbours_checked", count=len(readers))


def _effect(other: Evaluation) -> Note:
    if other.benchmark:
        return note("effect_timed", before=other.benchmark.before, after=other.benchmark.after)
    if other.ratio < 0.7:
        return note("effect_faster")
    return note("effect_slower") if other.ratio > 1.5 else note("effect_none")


def _of_one_kind(best: Evaluation, near: list[Evaluation]) -> Iterator[Note]:
    """Notes on indexes alone, or a rewrite alone, that would do nearly as well as the advice."""
    rewrite = best.proposal.rewrite
    indexed = next((e for e in near if e.indexes and not e.proposal.rewrite), None)
    if indexed and rewrite:
        yield note("indexes_would_do", indexes=in_order(indexed.indexes), cost=indexed.plan.cost)
    elif indexed and not best.indexes and best.proposal.only(Analyze, AddStatistics):
        yield note("indexes_would_help_too", indexes=in_order(indexed.indexes))
    for other in near if best.indexes else ():
        alone = other.proposal.rewrite if not other.indexes else None
        if alone and other.benchmark and other.benchmark.is_faster:
            if alone == rewrite:
                yield note("rewrite_alone", ms=other.benchmark.after.ms)
            elif not rewrite and alone.proven:
                yield note("rewrite_would_do", ms=other.benchmark.after.ms, rewrite=alone)
            return


def _stop_gap_or_index(best: Evaluation, near: list[Evaluation]) -> Iterator[Note]:
    """A note on the lasting index if a stop-gap was advised, or on the stop-gap if an index was."""
    for other in near:
        if _is_stop_gap(best) and other.indexes and not other.proposal.rewrite:
            yield note("indexes_would_last", indexes=in_order(other.indexes), bytes=other.bytes)
            return
        if best.indexes and _is_stop_gap(other) and other.benchmark:
            settings = other.proposal.each(SetSetting)
            yield note("stop_gap_meanwhile", settings=settings, ms=other.benchmark.after.ms)
            return


def _is_stop_gap(evaluation: Evaluation) -> bool:
    settings = evaluation.proposal.each(SetSetting)
    return len(settings) == len(evaluation.proposal.changes) and any(
        s.is_stop_gap for s in settings
    )


def _smaller(search: Search, best: Evaluation, near: list[Evaluation]) -> Iterator[Note]:
    """A note on a much smaller set of indexes that has most of the gain."""
    most = min(best.bytes * _MUCH_SMALLER, best.bytes - _LEAST_SAVING_BYTES)
    small = [
        other
        for other in near
        if other.indexes and other.bytes <= most and not other.proposal.rewrite
        if all(
            not i.probe or isinstance(search.reviews.get(i), Confirmation) for i in other.indexes
        )
    ]
    if small and not best.proposal.rewrite and best.evidence != "measured":
        other = min(small, key=lambda e: (len(e.indexes), e.ms))
        facts = {"indexes": in_order(other.indexes), "small": other.bytes, "large": best.bytes}
        if search.score.regret(search.with_other_values(other)) > search.score.regret(best):
            yield note("smaller_set_for_these_values", **facts)
        else:
            yield note("smaller_set", cost=other.plan.cost, **facts)


def _too_dear(search: Search, faster: list[Evaluation]) -> Iterator[Note]:
    """A note on a much faster fix that was too costly, for those who run the query often."""
    score = search.score
    for other in faster:
        indexes, rewrite = in_order(other.indexes), other.proposal.rewrite
        if not indexes or score(other) < score(search.untuned):  # then a trial withdrew it
            continue
        if score(other) - score.writes(other) < score(search.untuned):
            upkeep = max(map(search.writes.upkeep, indexes), key=lambda upkeep: upkeep.ms)
            yield note("writes_outweigh", indexes=indexes, upkeep=upkeep)
        elif rewrite and rewrite.proven:
            yield note("gain_too_small", indexes=indexes, cost=other.plan.cost, rewrite=rewrite)
        elif not rewrite and not other.risks:
            yield note("index_too_large", indexes=indexes, bytes=other.bytes, cost=other.plan.cost)
        else:
            continue
        return
