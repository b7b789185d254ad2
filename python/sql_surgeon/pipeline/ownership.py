"""Whose statements a call may plan. Even planning runs functions, with the caller's rights."""

from collections.abc import Sequence
from typing import Protocol, TypeVar

from sql_surgeon.text.quoting import identifier
from sql_surgeon.trials.session import Session
from sql_surgeon.units import counted, listed

# If the caller is a superuser and an ordinary role owns a function: the roles that can be trusted.
_SUPERUSERS_AT_RISK = """
SELECT rolname AS name FROM pg_roles
WHERE rolsuper AND (SELECT rolsuper FROM pg_roles WHERE rolname = current_user)
  AND EXISTS (SELECT FROM pg_proc JOIN pg_roles owner ON owner.oid = proowner WHERE NOT rolsuper)
"""


class Owned(Protocol):
    @property
    def owner(self) -> str:
        """The name of the role that supplied the statement."""


Statement = TypeVar("Statement", bound=Owned)


def trusted(session: Session, statements: Sequence[Statement]) -> list[Statement]:
    """The statements that are safe to plan. A note says why any others are left out."""
    rows = [] if session.settings.trust_other_roles else session.db.query(_SUPERUSERS_AT_RISK)
    superusers = {row["name"] for row in rows}
    if not superusers:
        return list(statements)
    if others := [s.owner for s in statements if s.owner not in superusers]:
        session.note(
            f"Skipped {counted(len(others), 'statement')} of {listed(map(identifier, others))}:"
            " ordinary roles own functions in this database, and even planning a statement could"
            " run one with your superuser rights. Call this as the statement's role,"
            """ or set {"trust_other_roles": true}."""
        )
    return [statement for statement in statements if statement.owner in superusers]
