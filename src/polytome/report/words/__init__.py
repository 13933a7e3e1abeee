"""A model and its coefficients in words."""
