"""Models with random effects: a row-wise model whose coefficients vary between groups, with a normal distribution."""
