"""The measures, tests of fit and diagnostics that need a row-wise likelihood."""
