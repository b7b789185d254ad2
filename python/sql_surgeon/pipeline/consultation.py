"""The model's part in a diagnosis. It can only improve on what the rules chose.

identify -> advise -> check -> review
              ^--- feedback ----'
"""

from collections.abc import Sequence
from dataclasses import replace

from sql_surgeon.errors import ModelError, QueryError, Timeout
from sql_surgeon.indexes.selection import MOST_RETRIES
from sql_surgeon.llm.disclosure import Disclosure
from sql_surgeon.llm.model import Model
from sql_surgeon.llm.tuning import LONGEST_SQL, Consultant, Proposal
from sql_surgeon.pipeline.options import Option, Options
from sql_surgeon.pipeline.proposals import Check
from sql_surgeon.record import Attempt, Diagnosis, ModelUse
from sql_surgeon.trials.session import Session
from sql_surgeon.trials.what_if import in_order
from sql_surgeon.units import clipped, counted, duration, number

_SHARE_OF_CALL = 0.7  # of what is left; statistics, settings and trials come afterwards
_MOST_REMARKS = 3
_LONGEST_REMARK = 300
_MOST_TRIED = 10


class Consultation:
    _best: Option

    def __init__(self, session: Session, request: Diagnosis, model_name: str) -> None:
        self._session = session
        self._request = request
        self._use = ModelUse(model_name)
        self._consulted = False
        self._failure: str | None = None
        self._attempts: list[Attempt] = []
        self._winner: int | None = None  # the place of the attempt that last improved the advice

    def improve(self, options: Options, chosen: Option) -> Option:
        session, self._best = self._session, chosen
        if len(options.baseline.query.sql) > LONGEST_SQL:
            session.note(
                f"The model was not consulted: the query is over {LONGEST_SQL:,} characters."
            )
            return chosen
        self._consulted = True
        try:
            model = Model(session, session.remaining * _SHARE_OF_CALL)
            try:
                self._converse(
                    Consultant(session, model, options.baseline, self._request.ddl), options
                )
            finally:
                self._use = model.use
        except ModelError as error:
            self._failure = error.kind
            session.note(f"The model failed: {error}. The advice stands without more from it.")
        except QueryError as error:
            cause = "time ran out" if isinstance(error, Timeout) else error
            session.note(f"The model's advice was not all checked: {cause}.")
        self._note_attempts()
        return self._best

    def recorded(self, record: Diagnosis) -> Diagnosis:
        if not self._consulted:
            return record
        record, attempts = record.with_model(self._use, self._failure), list(self._attempts)
        if not attempts:
            return record
        decisive = attempts[-1]
        if self._winner is not None and any(r.source == "model" for r in record.recommendations):
            decisive = attempts[self._winner] = replace(attempts[self._winner], adopted=True)
        return replace(
            record,
            attempts=tuple(attempts),
            verdict="pass" if decisive.adopted else decisive.verdict,
            feedback=attempts[-1].feedback,
            retry_count=len(attempts) - 1,
        )

    def _converse(self, consultant: Consultant, options: Options) -> None:
        self._remark("The model's reading of the plan", consultant.identify(self._request.findings))
        consultant.learn(_what_the_rules_did(options, self._best, consultant.disclosure))
        seen = set()
        for _ in range(1 + MOST_RETRIES):
            proposal = consultant.advise()
            if (statements := (proposal.indexes, proposal.rewrite)) in seen:
                self._attempts.append(
                    replace(self._attempts[-1], results=("It repeats an attempt.",), cost=None)
                )
                return
            seen.add(statements)
            if self._passes(consultant, options, proposal):
                return

    def _passes(self, consultant: Consultant, options: Options, proposal: Proposal) -> bool:
        """The attempt is on record even if its check or its review is cut short."""
        check, approved, opinion = Check(self._session, options, self._best), False, ""
        try:
            check.run(proposal)
            approved, opinion = consultant.review(
                [r.told(consultant.disclosure) for r in check.results]
            )
        finally:
            failures = [result.shown for result in check.results if result.failed]
            improved = check.best is not self._best
            if improved:
                self._best, self._winner = check.best, len(self._attempts)
            self._attempts.append(
                Attempt(
                    proposal.recommendations,
                    proposal.indexes,
                    proposal.rewrite or None,
                    tuple(result.shown for result in check.results),
                    "pass" if approved and not failures else "retry",
                    " ".join([*failures, opinion]).strip() or None,
                    check.best.outcome.plan.cost if improved else None,
                )
            )
            for failure in failures:
                self._session.note(f"Of the model's attempt {len(self._attempts)}: {failure}")
        return approved and not failures

    def _note_attempts(self) -> None:
        if not self._attempts:
            return
        use, winner = self._use, self._winner
        decisive = self._attempts[-1 if winner is None else winner]
        self._remark("The model also suggests", decisive.recommendations)
        outcome = (
            "None improved on the rules" if winner is None else f"The best was number {winner + 1}"
        )
        self._session.note(
            f"{use.model} made {counted(len(self._attempts), 'attempt')} in"
            f" {duration(use.ms)}, with"
            f" {counted(use.prompt_tokens + use.completion_tokens, 'token')}. {outcome}."
        )

    def _remark(self, heading: str, sentences: Sequence[str]) -> None:
        quoted = [f'"{clipped(text, _LONGEST_REMARK)}"' for text in sentences[:_MOST_REMARKS]]
        if quoted:
            self._session.note(f"{heading} (not checked): {' '.join(quoted)}")


def _what_the_rules_did(
    options: Options, chosen: Option, disclosure: Disclosure
) -> dict[str, object]:
    selection, original = chosen.selection, options.baseline
    tried = {i for other in (selection.best, *selection.alternatives) for i in other.indexes}
    unverifiable = not original.may_run and not original.plan.writes
    return {
        "advised_indexes": [disclosure.sql(str(i)) for i in in_order(chosen.outcome.indexes)],
        "advised_rewrite": chosen.steps and disclosure.sql(chosen.baseline.query.sql),
        "cost_with_their_advice": number(chosen.outcome.plan.cost),
        "indexes_tried_and_dropped": [
            disclosure.sql(str(index))
            for index in in_order(frozenset(tried) - chosen.outcome.indexes)[:_MOST_TRIED]
        ],
        "rewrites_tried_and_dropped": [
            disclosure.sql(sql)
            for sql in options.spellings
            if sql not in (original.query.sql, chosen.baseline.query.sql)
        ][:2],
        "limit": unverifiable and "This query cannot be run, so no rewrite can be accepted.",
    }
