"""Chosen indexes as recommendations: what each gains, what it costs, and its statements."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sql_surgeon.indexes.existing import invalid_twin, made_redundant
from sql_surgeon.indexes.recipe import Recipes
from sql_surgeon.indexes.scoring import Outcome
from sql_surgeon.indexes.selection import Selection
from sql_surgeon.record import Evidence, Recommendation
from sql_surgeon.text.quoting import identifier, qualified
from sql_surgeon.trials.session import Session
from sql_surgeon.trials.what_if import Index, in_order
from sql_surgeon.units import counted, duration, listed, number, percent, size

_MOST_OF_THE_GAIN = 0.8
_MUCH_SMALLER = 1 / 3
_LEAST_SAVING_BYTES = 2**20


@dataclass(frozen=True)
class Choice:
    index: Index
    gain: str
    evidence: Evidence = "estimated"
    bytes: float | None = None  # None where the table has no data


def choices(selection: Selection, outcome: Outcome) -> list[Choice]:
    """The indexes of one solution, the most valuable first."""
    lacking = selection.lacking if outcome is selection.best else {}

    def choice(index: Index) -> Choice:
        gain = _use(index, outcome)
        if (
            len(outcome.indexes) > 1
            and (other := lacking.get(index))
            and other.plan.cost > outcome.plan.cost
        ):
            gain += (
                f" Without it the cost is {number(other.plan.cost)},"
                f" not {number(outcome.plan.cost)}."
            )
        if not (trial := selection.confirmations.get(index)):
            return Choice(index, gain, bytes=index.bytes)
        gain += (
            f" On {counted(trial.rows, 'sampled row')}, its lookup took {duration(trial.ms_after)}"
            f" in place of {duration(trial.ms_before)}."
        )
        return Choice(index, gain, "sampled", trial.bytes)

    ranked = sorted(in_order(outcome.indexes), key=lambda index: -lacking.get(index, outcome).ms)
    return [choice(index) for index in ranked]


def _use(index: Index, outcome: Outcome) -> str:
    scans = [n for n in outcome.plan.nodes if outcome.what_if.used.get(n.index or "") == index]
    lookups = [condition for scan in scans for condition in scan.conditions("Index Cond")]
    table = index.table.label
    if any(len(lookup.aliases) > 1 for lookup in lookups):
        use = f"Looks up just the rows of {table} that the join needs"
    elif index.shape.method in ("btree", "gist") and any(
        s.type != "Bitmap Index Scan" and s.may_stop_early for s in scans
    ):
        use = f"Reads {table} in the wanted order, and stops early"
    elif lookups or index.shape.where or index.shape.method != "btree":
        use = f"Finds the matching rows of {table} directly"
    else:
        use = f"Supplies the rows of {table} in order"
    index_only = index.shape.method == "btree" and any(
        scan.type == "Index Only Scan" for scan in scans
    )
    return f"{use}, from the index alone." if index_only else f"{use}."


def smaller_set(selection: Selection) -> str | None:
    """A note on a much smaller set of indexes with most of the gain, if there is one."""
    best, start = selection.best, selection.without
    gain = start.ms - best.ms
    cheap = [
        other
        for other in selection.alternatives
        if other.indexes and start.ms - other.ms >= gain * _MOST_OF_THE_GAIN
        if other.bytes <= min(best.bytes * _MUCH_SMALLER, best.bytes - _LEAST_SAVING_BYTES)
        if all(not index.probe or index in selection.confirmations for index in other.indexes)
    ]
    if not cheap:
        return None
    other = min(cheap, key=lambda outcome: (len(outcome.indexes), outcome.ms))
    return (
        "If space is short:"
        f" {listed(map(str, in_order(other.indexes)))} would take {size(other.bytes)}"
        f" in place of {size(best.bytes)},"
        f" and should give most of the gain (cost {number(other.plan.cost)})."
    )


def recommendations(
    session: Session, recipes: Recipes, chosen: Sequence[Choice]
) -> Iterator[Recommendation]:
    extensions = set(session.catalog.created_extensions)
    for choice in chosen:
        index, evidence = choice.index, choice.evidence
        table = index.table.sql
        for name in (name for name in index.extensions if name not in extensions):
            extensions.add(name)
            sql = f"CREATE EXTENSION IF NOT EXISTS {identifier(name)}"
            yield Recommendation(
                "extension", evidence, f"The index on {index.table.label} needs it.", sql
            )
        for place, step in enumerate(recipes.steps(index)):
            first_size = round(choice.bytes) if choice.bytes is not None and not place else None
            message = step.purpose if place else _message(choice)
            yield Recommendation("index", evidence, message, step.sql, table, first_size)
        if index.shape.has_expression:
            message = "Gathers statistics on the indexed expression."
            yield Recommendation("statistics", evidence, message, f"ANALYZE {table}", table)
        for old in made_redundant(index):
            how = "" if index.table.kind == "p" else "CONCURRENTLY "
            yield Recommendation(
                "drop",
                evidence,
                f"The new index does all that {identifier(old.name)} does. Once it is built,"
                " this can go" + (f", which frees {size(old.bytes)}." if old.bytes else "."),
                f"-- DROP INDEX {how}{qualified(index.table.schema, old.name)}".replace(
                    "\n", "\n-- "
                ).replace("\r", "\r-- "),
                table,
            )


def _message(choice: Choice) -> str:
    index, parts = choice.index, [choice.gain]
    if twin := invalid_twin(index):
        parts.append(
            f"It exists as {identifier(twin.name)}, but is invalid:"
            " its build failed or is still running."
        )
    if wider := made_redundant(index):
        parts.append(f"It widens {listed(identifier(old.name) for old in wider)}.")
    if choice.bytes is not None:
        parts += [f"About {size(choice.bytes)}.", _write_cost(index)]
    if index.table.kind == "p":
        parts.append("It is built one partition at a time, by the next rows.")
    return " ".join(parts)


def _write_cost(index: Index) -> str:
    activity = index.table.activity
    writes = activity.inserts + activity.updates
    if not writes:
        return "No writes to the table are on record."
    cost = f"The table had {counted(writes, 'write')} in {duration(activity.seconds * 1000)}"
    newly = sorted(index.shape.columns - index.table.indexed_columns)
    if not (activity.hot_updates and newly):
        return f"{cost}."
    return (
        f"{cost}; {percent(activity.hot_updates / writes)} are HOT updates, which lose that"
        f" saving when they change {' or '.join(map(identifier, newly))}."
    )
