"""Measures of fit, residuals and influence."""
