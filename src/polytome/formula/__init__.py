"""Formulas and expressions: parsed, checked and evaluated without `eval`."""
