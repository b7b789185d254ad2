"""What a proposal is worth: the time that it leaves, and charges for space, writes and trouble.

A score is the logarithm of a time, and lower is better. So a charge is a share of the time that
a change must save, and the same advice comes at any size of the data.
"""

from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass, field
from math import inf, log, sqrt

from sql_surgeon.indexes.existing import added_bytes
from sql_surgeon.trials.index import Index, Indexes
from sql_surgeon.tuning import calibration as fitted
from sql_surgeon.tuning.change import SetSetting
from sql_surgeon.tuning.evaluator import Evaluation
from sql_surgeon.tuning.values import Values


@dataclass(frozen=True)
class Objective:
    """Scores an evaluation: the logarithm of its time plus its charges. Lower is better."""

    table_bytes: float  # of the tables that the statement reads
    database_bytes: float  # of all tables
    created_extensions: Set[str]
    upkeep_ms: Callable[[Index], float]  # what writers lose to an index, for each call
    calls_are_known: bool
    # For each other set of values, the ratio of after to before that new indexes could reach.
    reachable: Mapping[Values, float] = field(default_factory=dict)
    thrift: float = 1  # the weight of space

    def __call__(self, evaluation: Evaluation) -> float:
        return (
            log(_noticed_ms(evaluation))
            + self.thrift * self.space(evaluation.indexes)
            + self.writes(evaluation)
            + self.trouble(evaluation)
            + self.regret(evaluation)
        )

    def space(self, indexes: Indexes) -> float:
        """The charge for having these indexes."""
        if not indexes:
            return 0
        extensions = {name for index in indexes for name in index.extensions}
        return (
            fitted.ANY_INDEX
            + sum(map(self._space_of, indexes))
            + fitted.EACH_EXTENSION * len(extensions - self.created_extensions)
        )

    def _space_of(self, index: Index) -> float:
        shape = index.shape
        if shape.method == "brin":  # next to nothing to store or to keep up
            return fitted.EACH_COLUMN
        table_bytes = max(1, self.table_bytes)
        room = min(sqrt(max(1, self.database_bytes / table_bytes)), fitted.MOST_ROOM_IN_A_DATABASE)
        size = added_bytes(index) / table_bytes / room
        if index.is_narrow:
            size = min(size, fitted.MOST_SIZE_OF_ONE_COLUMN)
        return (
            fitted.EACH_INDEX
            + fitted.EACH_COLUMN * (len(shape.keys) + len(shape.include))
            + fitted.SIZE * log(1 + fitted.SIZE_STEEPNESS * size)
            + fitted.PARTIAL_OR_RARE * bool(shape.where or shape.method != "btree")
            + fitted.REPEATS_A_KEY * index.repeats_a_key
        )

    def writes(self, evaluation: Evaluation) -> float:
        """The charge for keeping its indexes up to date, as time that each call would add."""
        upkeep = sum(map(self.upkeep_ms, evaluation.indexes))
        most = inf if self.calls_are_known else fitted.MOST_FOR_GUESSED_WRITES
        return min(log(1 + upkeep / evaluation.ms), most)

    def trouble(self, evaluation: Evaluation) -> float:
        """The charge for changing the application, and for what could go wrong."""
        proposal = evaluation.proposal
        charge = fitted.EACH_SETTING * len(proposal.settings)
        settings = proposal.each(SetSetting) if proposal.settings else ()
        charge += fitted.A_STOP_GAP * any(setting.is_stop_gap for setting in settings)
        charge += fitted.OVERRULING * any(setting.overrules for setting in settings)
        charge += fitted.EACH_RISK * len(evaluation.risks)
        if any(change.source == "model" for change in proposal.changes):
            charge += fitted.FROM_THE_MODEL
        if proposal.rewrite:
            steps = max(1, len(proposal.rewrite.steps))
            charge += fitted.A_REWRITE + fitted.EACH_REWRITE_STEP * steps
            charge += fitted.UNSEEN_GAIN * evaluation.unseen_gain
        return charge

    def regret(self, evaluation: Evaluation) -> float:
        """The charge for the value that is left furthest from a gain that it could have had.

        A value is served if it gets the square root of that gain: 10 times where 100 is possible.
        So one that nothing can speed up, such as one that most rows have, costs a proposal nothing.
        """
        shortfalls = [
            max(0, 2 * log(other.ratio) - log(max(evaluation.ratio, possible)))
            for other in evaluation.others or ()
            for possible in [self.reachable.get(other.values, 1)]
        ]
        return fitted.OTHER_VALUES_WEIGHT * max(shortfalls, default=0)


def _noticed_ms(evaluation: Evaluation) -> float:
    """The time to score: less a negligible part, for a tried fix that needs no new index.

    A copy of a table gets no credit for saving that part.
    """
    proposal, ms = evaluation.proposal, evaluation.ms
    if any(index.copies_its_table for index in proposal.indexes):
        return ms + fitted.NEGLIGIBLE_MS
    if not proposal or proposal.indexes or not (evaluation.benchmark or proposal.needs_copies):
        return ms
    negligible = min(fitted.NEGLIGIBLE_SHARE * (evaluation.ms_before - ms), fitted.NEGLIGIBLE_MS)
    return max(ms - max(0, negligible), fitted.ROUND_TRIP_MS)
