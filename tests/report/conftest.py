from inference.diagnostics.outcomes import data, fit_any, fit_true, simulate  # noqa: F401
