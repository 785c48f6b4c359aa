"""A comparison's result as a spreadsheet, or as one page."""

from texcore.studies.report.page import to_html
from texcore.studies.report.spreadsheet import to_csv

__all__ = ["to_csv", "to_html"]
