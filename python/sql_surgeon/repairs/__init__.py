"""Repairs of a failing query that need no model. One kind a file; the server judges each."""
