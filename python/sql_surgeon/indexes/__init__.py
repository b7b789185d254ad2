"""Index advice: candidates, the search among them, and their DDL."""
