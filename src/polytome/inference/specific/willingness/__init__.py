"""Willingness to pay: a choice model's coefficients in units of its price."""
