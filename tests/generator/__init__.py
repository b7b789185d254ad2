"""Generates queries and data, applies every rule that fires, and compares the results.

schema.sql   tables, views, a second role, and namesakes of built-in functions and operators
rows         the data
expressions  the grammar of values and conditions
statements   the grammar of whole statements
comparison   rewrites one statement, and runs it both ways
__main__     the long run
"""
