from inference.diagnostics.outcomes import data, fit_any, simulate  # noqa: F401
