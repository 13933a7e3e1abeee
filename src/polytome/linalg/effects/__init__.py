"""The sparse matrix I + A'WA of random effects with several grouping factors, and its exact elimination."""
