"""What follows a fit with random effects, apart from its predictions."""
