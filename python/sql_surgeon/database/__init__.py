"""The connection to PostgreSQL, and what its catalog says."""
