"""A user at a psql prompt, for tests to speak through."""

import json
import subprocess
from dataclasses import dataclass, field
from types import SimpleNamespace

import psycopg
from psycopg.rows import namedtuple_row, tuple_row

from sql_surgeon.database.remote import RemoteDatabase
from sql_surgeon.entry import diagnosis
from sql_surgeon.errors import CallError


def one_line(text):
    return " ".join(text.split())


@dataclass
class Result:
    user: "User" = field(repr=False)
    rows: list
    record: tuple = field(repr=False)

    def of(self, *kinds):
        return [row for row in self.rows if row.kind in kinds]

    def text(self, *kinds):
        return one_line(" ".join(row.message for row in self.of(*kinds)))

    def statements(self, *kinds):
        return [one_line(row.sql) for row in self.of(*kinds)]

    @property
    def notes(self):
        return self.text("note")

    @property
    def codes(self):
        return self.record.note_codes

    @property
    def conclusion(self):
        return self.record.conclusion

    @property
    def error(self):
        return self.text("error")

    @property
    def indexes(self):
        """Each new index from its table on, as in `purchase (store)`."""
        assert not self.error
        creates = (sql for sql in self.statements("index") if sql.startswith("CREATE"))
        return sorted(sql.split(" ON ", 1)[1].removeprefix("public.") for sql in creates)

    @property
    def advice(self):
        return [row for row in self.rows if row.sql]

    @property
    def findings(self):
        assert not self.error
        sql = "SELECT * FROM surgeon.findings WHERE diagnosis_id = %s ORDER BY position"
        return {finding.kind: finding for finding in reversed(self.user.rows(sql, self.rows[0].id))}

    @property
    def faults(self):
        """The kinds of finding, but for those that a busy machine can give to any run."""
        return set(self.findings) - {"planning_time", "startup_time"}

    def apply(self, user=None):
        for row in self.of(
            "extension", "index", "statistics", "maintenance", "definition", "setting", "drop"
        ):
            (user or self.user).run(row.sql)


class User:
    def __init__(self, cluster, database, role):
        self.cluster, self.database, self.role = cluster, database, role
        self.connection = psycopg.connect(
            host=str(cluster.home), port=5432, dbname=database, user=role,
            autocommit=True, prepare_threshold=None, row_factory=namedtuple_row,
        )  # fmt: skip
        self.notices = []
        self.connection.add_notice_handler(lambda n: self.notices.append(n.message_primary))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.connection.close()

    @property
    def major(self):
        return self.connection.info.server_version // 10_000

    def as_role(self, role):
        return type(self)(self.cluster, self.database, role)

    def run(self, *statements):
        for statement in statements:
            self.connection.execute(statement)

    def rows(self, sql, *values):
        return self.connection.execute(sql, values or None).fetchall()

    def tuples(self, sql, *values):
        return self.connection.cursor(row_factory=tuple_row).execute(sql, values or None).fetchall()

    def value(self, sql, *values):
        return self.tuples(sql, *values)[0][0]

    def table(self, name, select, rows=50_000):
        """A table of `select` over i from 1 to `rows`, vacuumed, analyzed and readable by all."""
        self.run(
            f"CREATE TABLE {name} AS SELECT {select} FROM generate_series(1, {rows}) i",
            f"GRANT SELECT ON {name} TO reader",
        )
        self.settle()

    def settle(self):
        """Leave no table with changes that its statistics have not seen."""
        self.run("SELECT pg_stat_force_next_flush()")
        tables = self.rows("SELECT relid::regclass::text AS name FROM pg_stat_user_tables")
        self.run(f"VACUUM ANALYZE {', '.join(table.name for table in tables)}")

    def diagnose(self, query, ddl=None, run_benchmark=False, **options):
        sql = "SELECT * FROM surgeon.diagnose(%s, %s, %s, %s)"
        return self._result(self.rows(sql, query, ddl, run_benchmark, json.dumps(options)))

    def try_fix(self, query, *statements, rewrite=None, **options):
        sql = "SELECT * FROM surgeon.try_fix(%s, %s, %s, %s)"
        return self._result(self.rows(sql, query, list(statements), rewrite, json.dumps(options)))

    def diagnose_statement(self, queryid, **options):
        sql = "SELECT * FROM surgeon.diagnose_statement(%s, %s)"
        return self._result(self.rows(sql, queryid, json.dumps(options)))

    def diagnose_backend(self, pid, **options):
        sql = "SELECT * FROM surgeon.diagnose_backend(%s, %s)"
        return self._result(self.rows(sql, pid, json.dumps(options)))

    def checkup(self, **options):
        return self._result(self.rows("SELECT * FROM surgeon.checkup(%s)", json.dumps(options)))

    def psql(self, script):
        """Runs a script in a new session, as `psql -f` would, and gives what it printed."""
        command = ["psql", "-XAtq", "-v", "ON_ERROR_STOP=1", "-U", self.role, self.database]
        done = subprocess.run(
            command, input=script, env=self.cluster.environment, text=True, capture_output=True
        )
        assert done.returncode == 0, f"{done.stderr}\n{script}"
        return done.stdout

    def analyze_plan(self, plan):
        return self._result(self.rows("SELECT * FROM surgeon.analyze_plan(%s)", plan))

    def _result(self, rows):
        stored = self.rows("SELECT * FROM surgeon.diagnoses WHERE id = %s", rows[0].id)
        return Result(self, rows, stored[0] if stored else None)

    def plan(self, query, options="FORMAT JSON"):
        return self.value(f"EXPLAIN ({options}) {query}")

    def scans(self, query):
        """The kinds of node in the query's plan."""
        nodes, kinds = [self.plan(query)[0]["Plan"]], set()
        while nodes:
            node = nodes.pop()
            kinds.add(node["Node Type"])
            nodes += node.get("Plans", [])
        return kinds

    def traces(self):
        """All that a call could leave behind in this session."""
        hypopg = self.value("SELECT to_regproc('hypopg') IS NOT NULL")
        return {
            "hypothetical": self.rows("SELECT indexrelid FROM hypopg()") if hypopg else [],
            "prepared": self.rows("SELECT name FROM pg_prepared_statements ORDER BY 1"),
            "cursors": self.rows("SELECT name FROM pg_cursors WHERE name <> ''"),
            "relations": self.rows("SELECT oid, relname FROM pg_class ORDER BY 1"),
            "extensions": self.rows("SELECT extname FROM pg_extension ORDER BY 1"),
            "statistics": self.rows("SELECT stxname FROM pg_statistic_ext ORDER BY 1"),
            "settings": self.rows("SELECT name, setting FROM pg_settings WHERE name !~ '\\.'"),
            "locks": self.rows(
                "SELECT locktype, relation, objid, mode FROM pg_locks"
                " WHERE pid = pg_backend_pid() AND (locktype = 'advisory' OR relation > 16384"
                " AND relation NOT IN (SELECT oid FROM pg_class"
                " WHERE relnamespace::regnamespace::text IN ('surgeon', 'pg_toast')))"
            ),
        }


class ClientUser(User):
    """The engine runs in this process, over psycopg. Only its history goes to the extension."""

    def diagnose(self, query, ddl=None, run_benchmark=False, **options):
        return self._call("diagnose", query, ddl, run_benchmark, json.dumps(options))

    def try_fix(self, query, *statements, rewrite=None, **options):
        return self._call("try_fix", query, list(statements), rewrite, json.dumps(options))

    def _call(self, name, *arguments):
        db = RemoteDatabase(self.connection, self.notices.append)
        try:
            rows = diagnosis.FUNCTIONS[name](db, *arguments)
        except CallError as error:
            raise psycopg.errors.lookup(error.sqlstate)(f"{error}\nHINT:  {error.hint}") from error
        return self._result([SimpleNamespace(**row) for row in rows])
