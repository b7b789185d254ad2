"""The command `sql-surgeon`. The server never imports this package."""
