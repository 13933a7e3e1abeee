"""Grids of typed-in cells, as CSV files and workbooks hold them: their headings, and the types of their columns."""
