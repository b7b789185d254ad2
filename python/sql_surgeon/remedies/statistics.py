"""The statements that cure a wrong estimate."""

import json
from collections.abc import Iterator, Sequence

from sql_surgeon.database.schema import Key, Table
from sql_surgeon.indexes.recipe import Recipes
from sql_surgeon.plan.predicates import local_condition
from sql_surgeon.record import Evidence, Recommendation
from sql_surgeon.text.quoting import identifier, qualified
from sql_surgeon.trials.estimates import Cause, WrongEstimate
from sql_surgeon.trials.sandbox import Sandbox
from sql_surgeon.trials.session import Session
from sql_surgeon.units import clipped, counted, listed

_TARGET = 1000  # ten times the default
_ALREADY = """
SELECT EXISTS (SELECT FROM pg_statistic_ext WHERE stxrelid = $1::oid
               AND string_to_array(pg_get_statisticsobjdef_columns(oid), ', ')
                   @> ARRAY(SELECT json_array_elements_text($2::json))) AS object,
       (SELECT min(coalesce(attstattarget, -1)) FROM pg_attribute
        WHERE attrelid = $1::oid AND quote_ident(attname) = $2::json ->> 0) AS target
"""


def definition(wrong: WrongEstimate, table: str, name: str) -> str | None:
    """The statement that comes before ANALYZE, for the table or for a copy of it."""
    keys = _keys(wrong)
    if wrong.cause is Cause.SKEW:
        return f"ALTER TABLE {table} ALTER COLUMN {keys[0]} SET STATISTICS {_TARGET}"
    return (
        None
        if wrong.cause is Cause.STALE
        else f"CREATE STATISTICS {name} ON {', '.join(keys)} FROM {table}"
    )


def is_untried(session: Session, wrong: WrongEstimate) -> bool:
    """Its cure is not in place already."""
    row = session.db.query(_ALREADY, str(wrong.access.table.oid), json.dumps(_keys(wrong)))[0]
    if wrong.cause is Cause.SKEW:
        return bool(row["target"] < _TARGET)
    return wrong.cause is Cause.STALE or not row["object"]


def recommendations(
    recipes: Recipes, cures: Sequence[WrongEstimate], evidence: Evidence
) -> Iterator[Recommendation]:
    for table in dict.fromkeys(wrong.access.table for wrong in cures):
        own = {(w.cause, *_keys(w)): w for w in reversed(cures) if w.access.table is table}.values()
        stale = [wrong for wrong in own if wrong.cause is Cause.STALE]
        for wrong in (wrong for wrong in own if wrong not in stale):
            stem = "_".join(
                [
                    table.name,
                    *dict.fromkeys(c.name for t in wrong.tests for c in t.expression.columns),
                ]
            )
            # The planner reads a partition's own statistics, not its parent's.
            for part in table.leaves if wrong.cause is not Cause.SKEW else [table]:
                name = qualified(part.schema, recipes.free_name(part.schema, stem, "_stat"))
                sql = definition(wrong, part.sql, name) or ""
                yield Recommendation("statistics", evidence, _message(wrong), sql, table.sql)
        yield _analyze(
            table, evidence, _message(stale[0]) if stale else "Gathers those statistics."
        )


def cure_copies(sandbox: Sandbox, cures: Sequence[WrongEstimate]) -> None:
    for wrong in cures:
        copy, name = (
            sandbox.sql(wrong.access.table),
            qualified("pg_temp", sandbox.free_name("surgeon_trial")),
        )
        sandbox.session.build(
            "; ".join(filter(None, [definition(wrong, copy, name), f"ANALYZE {copy}"]))
        )


def spoil_copies(sandbox: Sandbox, cures: Sequence[WrongEstimate]) -> None:
    """Gives a fresh copy the table's stale statistics, by analyzing it without the new rows."""
    missed: dict[Table, list[str]] = {}
    for wrong in cures:
        if wrong.cause is Cause.STALE and wrong.found > wrong.expected:
            missed.setdefault(wrong.access.table, []).append(local_condition(wrong.tests))
    for table, conditions in missed.items():
        copy, aside = sandbox.sql(table), qualified("pg_temp", sandbox.free_name("surgeon_aside"))
        sandbox.session.build(
            f"CREATE TABLE {aside} AS WITH gone AS (DELETE FROM {copy} WHERE"
            f" {' OR '.join(conditions)} RETURNING *) TABLE gone;"
            f" ANALYZE {copy}; INSERT INTO {copy} TABLE {aside}"
        )


def refresh(table: Table) -> Recommendation:
    changes = counted(table.activity.changes_since_analyze, "change")
    why = (
        f"has had {changes} since it was analyzed" if table.analyzed else "has never been analyzed"
    )
    return _analyze(table, "estimated", f"{table.label} {why}.")


def _analyze(table: Table, evidence: Evidence, message: str) -> Recommendation:
    return Recommendation("statistics", evidence, message, f"ANALYZE {table.sql}", table.sql)


def _keys(wrong: WrongEstimate) -> list[str]:
    keys = dict.fromkeys(Key(test.key.local) for test in wrong.tests if test.key)
    return [identifier(key.column) if key.column else f"({key.sql})" for key in keys]


def _message(wrong: WrongEstimate) -> str:
    condition = clipped(" AND ".join(test.expression.readable for test in wrong.tests))
    cause = {
        Cause.STALE: "the table has changed since it was analyzed"
        if wrong.access.table.analyzed
        else "the table has never been analyzed",
        Cause.CORRELATION: "each alone is estimated well,"
        f" so {listed(_keys(wrong))} are correlated",
        Cause.EXPRESSION: "the planner has no statistics on that expression",
        Cause.SKEW: "the value is not among those that its statistics list",
    }[wrong.cause]
    return (
        f"For {condition} the planner expects {counted(wrong.expected, 'row')},"
        f" and a count finds {wrong.found:,.0f}: {cause}."
    )
