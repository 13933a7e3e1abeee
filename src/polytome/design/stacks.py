"""Imputed data sets that stand one under another, numbered by a column."""

MARKER = "imputation"
"""The column that `impute` writes."""
MARKERS = frozenset({MARKER, "_mi_m", "_mj", "Imputation_", ".imp", "_Imputation_"})
"""With those of Stata (mi and ice), SPSS, mice and SAS."""
