"""The HTTP API and the page of `sql-surgeon serve`."""
