"""The checks that `diagnose` runs."""
