"""Asks for a workload's advice as a user would."""

import json


def store(user, queries, workload="w"):
    """Each query is its text, or its text and weight."""
    for name, query in queries.items():
        text, weight = (query, 1) if isinstance(query, str) else query
        user.rows("SELECT surgeon.add_query(%s, %s, %s, %s)", workload, name, text, weight)


def advise(user, workload=None, **options):
    sql = "SELECT * FROM surgeon.advise_workload(%s, %s)"
    return user._result(user.rows(sql, workload, json.dumps(options)))


def advise_on(user, queries, **options):
    user.run("DELETE FROM surgeon.workload_queries")
    store(user, queries)
    return advise(user, "w", **options)


def statements(result):
    sql = "SELECT * FROM surgeon.workload_statements WHERE diagnosis_id = %s ORDER BY position"
    return {row.name: row for row in result.user.rows(sql, result.rows[0].id)}
