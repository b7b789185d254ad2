"""Measures the advice, and runs such measurements on a schedule."""
