"""The plan tree and what can be read from it. Sends nothing to the server."""
