"""Rewrites that the catalog proves to keep a query's rows."""
