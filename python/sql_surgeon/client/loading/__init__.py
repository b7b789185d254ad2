"""Question sets and their databases, put into the server."""
