"""Plans with hypopg's indexes, which exist for the planner alone."""

import json
from dataclasses import replace

from sql_surgeon.database.protocol import despite_cancel
from sql_surgeon.errors import QueryError, Timeout
from sql_surgeon.text.quoting import identifier
from sql_surgeon.trials.query import PLAN, Query, explain
from sql_surgeon.trials.session import Session
from sql_surgeon.trials.what_if import Index, Indexes, WhatIf, in_order

_MAY_USE = """
SELECT has_schema_privilege(oid, 'USAGE') AS allowed FROM pg_namespace WHERE nspname = $1
"""
# hypopg applies a parent's index to its partitions by column number.
_COLUMNS_DIFFER = """
SELECT FROM pg_partition_tree($1::oid) tree
JOIN pg_attribute own ON own.attrelid = tree.relid AND own.attnum > 0 AND NOT own.attisdropped
JOIN pg_attribute root ON root.attrelid = $1::oid AND root.attname = own.attname
WHERE own.attnum <> root.attnum LIMIT 1
"""


def hypopg_schema(session: Session) -> str | None:
    """Quoted. None unless hypopg is created and the caller may use it."""
    hypopg = session.catalog.created_extensions.get("hypopg")
    if hypopg and session.db.query(_MAY_USE, hypopg.schema)[0]["allowed"]:
        return identifier(hypopg.schema)
    return None


def callers_indexes(session: Session) -> dict[int, str]:
    schema = hypopg_schema(session)
    listing = f"SELECT indexrelid::int8 AS oid, indexname AS name FROM {schema}.hypopg()"
    return {row["oid"]: row["name"] for row in session.db.query(listing)} if schema else {}


class HypotheticalPlanner:
    def __init__(self, session: Session, query: Query) -> None:
        self._session = session
        self._query = query
        self._schema = hypopg_schema(session)
        self._callers = callers_indexes(session)
        self._misaligned: dict[int, bool] = {}
        self.failures: dict[Index, str] = {}

    def plan(self, indexes: Indexes, seconds: float) -> WhatIf | None:
        settings = {**self._query.settings, "hypopg.enabled": "on" if indexes else "off"}
        try:
            names = self._create([i for i in reversed(in_order(indexes)) if i not in self.failures])
            plan = explain(self._session, replace(self._query, settings=settings), PLAN, seconds)
        except Timeout:
            raise
        except QueryError:
            # A function that ran while planning may have cached a plan with our index in it.
            despite_cancel(lambda: self._session.db.execute("DISCARD PLANS"))
            raise
        finally:
            despite_cancel(self._drop_ours)
        if plan.index_names & set(self._callers.values()):
            self._session.note(
                "Plans that used one of your own hypothetical indexes were set aside."
                " Run hypopg_reset() first for a full search."
            )
            return None
        return WhatIf(plan, {name: names[name] for name in plan.index_names if name in names})

    def _create(self, indexes: list[Index]) -> dict[str, Index]:
        try:
            return self._create_together(indexes)
        except QueryError:
            self._drop_ours()
        names: dict[str, Index] = {}
        for index in indexes:
            try:
                names |= self._create_together([index])
            except QueryError as error:
                self.failures[index] = str(error)
        return names

    def _create_together(self, indexes: list[Index]) -> dict[str, Index]:
        statements = [
            (index, f"CREATE INDEX ON {host} {shape}")
            for index in indexes
            for shape in index.stand_ins
            for host in self._hosts(index)
        ]
        with self._session.as_caller():
            rows = self._session.db.query(
                "SELECT place, indexname"
                " FROM pg_catalog.json_array_elements_text($1::pg_catalog.json)"
                f" WITH ORDINALITY AS given (sql, place), {self._schema}.hypopg_create_index(sql)",
                json.dumps([sql for _, sql in statements]),
            )
        return {row["indexname"]: statements[row["place"] - 1][0] for row in rows}

    def _hosts(self, index: Index) -> list[str]:
        table = index.table
        if table.kind == "p" and table.oid not in self._misaligned:
            self._misaligned[table.oid] = bool(
                self._session.db.query(_COLUMNS_DIFFER, str(table.oid))
            )
        if self._misaligned.get(table.oid):
            return [leaf.sql for leaf in table.leaves if leaf.kind != "f"]
        return [table.sql]

    def _drop_ours(self) -> None:
        """All but the caller's: a cancel can strike before we learn the OID of one of ours."""
        self._session.db.query(
            f"SELECT {self._schema}.hypopg_drop_index(indexrelid) FROM {self._schema}.hypopg()"
            " WHERE indexrelid <> ALL ($1::oid[])",
            "{" + ",".join(map(str, self._callers)) + "}",
        )
