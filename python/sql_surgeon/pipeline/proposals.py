"""Puts a model's proposals through the search and the verifier that the rules' go through."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from sql_surgeon.errors import QueryError, Refused, Timeout
from sql_surgeon.indexes.proposed import proposed_index
from sql_surgeon.llm.disclosure import Disclosure
from sql_surgeon.llm.tuning import LONGEST_SQL, Proposal
from sql_surgeon.pipeline.choice import Objection, verified
from sql_surgeon.pipeline.options import Option, Options
from sql_surgeon.repairs.mending import mended
from sql_surgeon.report.sentences import error_text
from sql_surgeon.rewrites.rewrite import Rewrite
from sql_surgeon.trials.baseline import Baseline, planned
from sql_surgeon.trials.confinement import require_harmless_calls, require_same_relations
from sql_surgeon.trials.session import Session
from sql_surgeon.trials.verifier import Rows, difference_in_form, verify_seeded
from sql_surgeon.trials.what_if import Index
from sql_surgeon.units import clipped, duration, number

_MOST_INDEXES = 8
_BETTER = 0.03  # in score, and so about 3% of the time
_LONGEST_SUMMARY = 300


@dataclass(frozen=True)
class Result:
    """What PostgreSQL showed of one proposal. Only `error` can hold a value."""

    subject: str
    outcome: str
    failed: bool = True
    error: QueryError | None = None
    statement: str | None = None

    @property
    def shown(self) -> str:
        subject = (
            f'{self.subject}, "{clipped(self.statement)}",' if self.statement else self.subject
        )
        return f"{subject} {self.outcome}{f': {_cause(self.error)}' if self.error else '.'}"

    def told(self, disclosure: Disclosure) -> str:
        cause = f": {disclosure.error(self.error)}" if self.error else "."
        return f"{self.subject} {self.outcome}{cause}"


def _cause(error: QueryError) -> str:
    return f"{error}." if isinstance(error, Refused) else error_text(error)


class Check:
    """One proposal. `best` ends as the best verified option, with or without its help."""

    def __init__(self, session: Session, options: Options, best: Option) -> None:
        self._session = session
        self._options = options
        self._start = self.best = best
        self._searched: list[Option] = []
        self.results: list[Result] = []

    def run(self, proposal: Proposal) -> None:
        self._options.restart_clock()
        rewritten = self._read_rewrite(proposal.rewrite) if proposal.rewrite else None
        indexes = dict(self._read_indexes(proposal.indexes, rewritten))
        offered = [*self._start.proposed, *indexes.values()]
        if indexes:
            self._try_indexes(offered)
        if rewritten:
            summary = clipped(proposal.rewrite_summary, _LONGEST_SUMMARY).rstrip(".")
            change = f'The model says: "{summary}".' if summary else "The model wrote it."
            step = Rewrite((), change, "", proven=False, source="model")
            self.results.append(self._try_rewrite(rewritten, step, offered))
        self.results += [self._fate(place, index) for place, index in indexes.items()]

    def _read_rewrite(self, sql: str) -> Baseline | None:
        session, original = self._session, self._options.baseline
        try:
            if len(sql) > 2 * LONGEST_SQL:
                raise Refused("it is too long")
            query = mended(session, replace(original.query, sql=sql))
            if query.parameters != original.query.parameters:
                raise Refused("it has other parameters")
            require_harmless_calls(session, query.tokens, original.query.tokens)
            baseline = planned(session, query)
            require_same_relations(session, original, baseline)
            if difference := difference_in_form(session, original, baseline):
                raise Refused(difference)
            # Timing a wrong write would lock rows that the original leaves alone.
            seeded = baseline.plan.writes and verify_seeded(session, original, baseline)
            if seeded and seeded.rows is not Rows.SAME:
                raise Refused(seeded.detail)
        except Timeout:
            raise
        except QueryError as error:
            self.results.append(Result("The rewrite", "was refused", error=error))
            return None
        return baseline

    def _read_indexes(
        self, statements: Sequence[str], rewritten: Baseline | None
    ) -> Iterator[tuple[int, Index]]:
        options = self._options
        for place, sql in enumerate(statements[:_MOST_INDEXES], 1):
            if sql.lower().split()[:2] == ["create", "extension"]:
                continue  # an index brings the extensions that it needs
            try:
                baselines = [options.baseline, *filter(None, [rewritten])]
                yield place, proposed_index(self._session, baselines, options.counts, sql)
            except Timeout:
                raise
            except QueryError as error:
                self.results.append(Result(f"Index {place}", "was refused", True, error, sql))

    def _try_indexes(self, offered: Sequence[Index]) -> None:
        """On the query as it was, and as it has been rewritten so far."""
        plain, start = self._options.plain, self._start
        for base in [plain, start] if start.steps else [plain]:
            option = self._options.with_indexes(base, offered)
            self._searched.append(option)
            if option.proposed and option.score < self.best.score - _BETTER:
                self.best = option

    def _try_rewrite(self, baseline: Baseline, step: Rewrite, offered: Sequence[Index]) -> Result:
        session, options, subject = self._session, self._options, "The rewrite"
        try:
            found = options.of(baseline, [step], options.plain, offered)
        except Timeout:
            raise
        except QueryError as error:
            return Result(subject, "failed", error=error)
        if not found:
            return Result(subject, "gets the same plan as the query")
        self._searched += found
        option = min(found, key=lambda option: option.score)
        if option.score >= self.best.score - _BETTER:
            return Result(subject, f"gains too little: {_effect(option)}; {_rival(self.best)}")
        outcome = verified(session, options, option)
        if isinstance(outcome, Objection):
            return Result(subject, outcome.reason, error=outcome.error)
        self.best = outcome
        return Result(subject, f"gives the same rows, and {_effect(outcome)}", failed=False)

    def _fate(self, place: int, index: Index) -> Result:
        selections = [option.selection for option in self._searched]
        failed = index not in self.best.outcome.indexes
        if index in self._start.outcome.indexes and not failed:
            outcome = "is in the advice already"
        elif not failed:
            outcome = f"is used, and the cost is {number(self.best.outcome.plan.cost)}"
        elif any(r.applies_to(index) for s in selections for r in s.rejections):
            outcome = "failed on real rows: it cannot be built, or saves no time"
        elif any(index in o.indexes for s in selections for o in (s.best, *s.alternatives)):
            outcome = "can be used, but gains too little for its size beside the other advice"
        elif missing := set(index.extensions) - self._session.catalog.created_extensions.keys():
            outcome = f"showed no use; without {min(missing)}, only a trial can build it"
        else:
            outcome = "was not used by the planner, or is over the budget"
        return Result(f"Index {place}", outcome, failed, statement=str(index))


def _effect(option: Option) -> str:
    if option.timing and not option.outcome.indexes:
        over = "" if option.timing.plan else "over "
        return f"it took {over}{duration(option.timing.ms)}"
    indexed = " with new indexes" if option.outcome.indexes else ""
    return f"its cost{indexed} is {number(option.outcome.plan.cost)}"


def _rival(best: Option) -> str:
    changed = best.steps or best.outcome.indexes
    return f"{'with the advice so far' if changed else 'as the query stands'}, {_effect(best)}"
