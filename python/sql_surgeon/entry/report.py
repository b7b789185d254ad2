"""report_html."""

from sql_surgeon.report.html import page

FUNCTIONS = {"html": lambda _, document: page(document)}
