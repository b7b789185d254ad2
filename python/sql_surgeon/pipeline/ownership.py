"""Whose statements a call may plan. Even planning runs functions, with the caller's rights."""

from collections.abc import Sequence
from typing import Protocol, TypeVar

from sql_surgeon.text.quoting import identifier
from sql_surgeon.trials.session import Session
from sql_surgeon.units import counted, listed

# None unless the caller is one of them.
_SUPERUSERS = """
SELECT rolname AS name FROM pg_roles
WHERE rolsuper AND (SELECT rolsuper FROM pg_roles WHERE rolname = current_user)
"""
_ORDINARY_FUNCTIONS = """
SELECT FROM pg_proc JOIN pg_roles owner ON owner.oid = proowner WHERE NOT rolsuper LIMIT 1
"""


class Owned(Protocol):
    @property
    def owner(self) -> str:
        """The name of the role that supplied the statement."""


Statement = TypeVar("Statement", bound=Owned)


def trusted(
    session: Session, statements: Sequence[Statement], *, writes: bool = False
) -> list[Statement]:
    """The statements that are safe to plan or, with `writes`, to run whatever their effects.

    A note says why any others are left out.
    """
    rows = [] if session.settings.trust_other_roles else session.db.query(_SUPERUSERS)
    superusers = {row["name"] for row in rows}
    others = [s.owner for s in statements if s.owner not in superusers]
    if not (superusers and others and (risk := _risk(session, writes))):
        return list(statements)
    session.note(
        f"Skipped {counted(len(others), 'statement')} of {listed(map(identifier, others))}:"
        f" {risk} with your superuser rights. Call this as the statement's role,"
        """ or set {"trust_other_roles": true}."""
    )
    return [statement for statement in statements if statement.owner in superusers]


def _risk(session: Session, writes: bool) -> str | None:
    if writes:  # such as lo_export, which no rollback undoes
        return "execute_writes would let a statement have side effects"
    if session.db.query(_ORDINARY_FUNCTIONS):
        return (
            "ordinary roles own functions in this database,"
            " and even planning a statement could run one"
        )
    return None
