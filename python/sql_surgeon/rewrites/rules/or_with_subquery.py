"""WHERE x = 1 OR EXISTS (...)
->   WHERE id IN (SELECT id ... WHERE x = 1 UNION SELECT id ... WHERE EXISTS (...))

Under an OR a subquery can become no join, and it keeps the other arms from their indexes.
"""

from sqlglot import exp

from sql_surgeon.rewrites.facts.failures import can_fail
from sql_surgeon.rewrites.facts.stability import may_be_copied
from sql_surgeon.rewrites.nodes import conjuncts, is_locked, is_whole_or, operands, outermost
from sql_surgeon.rewrites.rewrite import Rewrite
from sql_surgeon.rewrites.subject import Subject
from sql_surgeon.rewrites.syntax import require


def rewrite(subject: Subject, node: exp.Expr) -> Rewrite:
    require(is_whole_or(node) and node.find(exp.Select))
    scope = subject.scopes.around(node)
    filters = conjuncts(scope.node)
    require(any(test is outermost(node) for test in filters) and not is_locked(scope.node))
    sources = subject.scopes.sources_in(node)
    require(len(sources) == 1)
    source = sources.pop()
    require(source in scope.sources and not source.nullable and not can_fail(subject, node))
    key = [column.sql for column in subject.key_of(source)]
    shared = [
        test
        for test in filters
        if not test.find(exp.Select)
        and not can_fail(subject, test)
        and subject.scopes.sources_in(test) == {source}
    ]
    arms = operands(node, exp.Or)
    plain = " OR ".join(subject.text(arm) for arm in arms if not arm.find(exp.Select))
    tests: list[exp.Expr | str] = [f"({plain})"] if plain else []
    tests += [arm for arm in arms if arm.find(exp.Select)]
    columns = ", ".join(key)
    union = "\n  UNION\n".join(
        f"  SELECT {columns} FROM {subject.item(source)}{subject.where([*shared, test])}"
        for test in tests
    )
    parts = [f"{columns if len(key) == 1 else f'({columns})'} IN (\n{union})"]
    if not isinstance(scope.node, exp.Select):  # a row that changes meanwhile must be tested again
        require(may_be_copied(subject, node))
        parts.append(f"({subject.text(node)})")
    return Rewrite(
        [subject.replace_by_conjunction(node, parts)],
        "Finds the rows of each arm of an OR on their own, so that each can use an index.",
        f"{columns} is unique and never NULL, so it picks just the rows that pass an arm",
    )
