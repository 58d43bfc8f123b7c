"""A report as text, HTML, a table, JSON or a figure. No statistics are computed here."""
