"""Reads the settings that affect a plan or its speed, for each role that has its own."""

from sql_surgeon.database.protocol import Database
from sql_surgeon.trials.confinement import TUNING_SETTINGS

ByRole = dict[str, dict[str, str]]
_EVERYONE = ""

# In rising precedence. ALTER DATABASE does not reach a session that is already open, like ours.
_SETTINGS = f"""
WITH tuning AS ({TUNING_SETTINGS} OR name = 'plan_cache_mode')
SELECT role, name, value FROM (
    SELECT '', name, current_setting(name), 0 FROM tuning
    WHERE setting <> boot_val AND name <> 'jit'
    UNION ALL
    SELECT coalesce(rolname::text, ''), name, substr(item, length(name) + 2),
           1 + (setdatabase <> 0)::int
    FROM pg_db_role_setting LEFT JOIN pg_roles r ON r.oid = setrole, unnest(setconfig) item, tuning
    WHERE starts_with(item, name || '=')
      AND setdatabase IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))
) found (role, name, value, precedence) ORDER BY precedence
"""
_SAME_VALUE = "SELECT WHERE set_config($1, $2, true) = set_config($1, $3, true)"


def read(db: Database, jit: str) -> ByRole:
    """Reads the settings that differ from their built-in values, by role.

    `jit` is the caller's value, as our own session runs with JIT off.
    """
    found: ByRole = {_EVERYONE: {"jit": jit}}
    for row in db.query(_SETTINGS):
        found.setdefault(row["role"], {})[row["name"]] = row["value"]
    return found


def of_role(settings: ByRole, role: str) -> dict[str, str]:
    return settings.get(_EVERYONE, {}) | settings.get(role, {})


def has(db: Database, settings: ByRole, role: str, name: str, value: str) -> bool:
    """Whether a role's setting has this value, in any spelling: 32MB is 32768, and off is false."""
    if (found := of_role(settings, role).get(name)) is None:
        return False
    with db.scratch():
        return bool(db.query(_SAME_VALUE, name, found, value))
