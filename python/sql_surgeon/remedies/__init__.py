"""Fixes that leave the query and the indexes alone: statistics and settings."""
