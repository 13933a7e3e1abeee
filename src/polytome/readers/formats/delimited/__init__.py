"""CSV and other delimited files: bytes become text, text becomes rows, and rows become typed columns."""
