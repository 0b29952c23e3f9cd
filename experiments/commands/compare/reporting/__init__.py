"""The ranking as sentences, a table, files and a page."""
