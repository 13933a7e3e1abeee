"""The linear mixed model, whose integral has a closed form: REML and ML from sums of squares and products."""
