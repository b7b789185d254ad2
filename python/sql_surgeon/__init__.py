"""SQL Surgeon: what is wrong with a slow query, the fix, and the evidence."""

__version__ = "0.2.0"
