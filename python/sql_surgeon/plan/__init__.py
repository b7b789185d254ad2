"""The plan tree and what can be read from it. Sends nothing to the server."""

# A plan is twice as deep in JSON as in nodes. This stays well within a backend's stack.
RECURSION_LIMIT = 5000
