"""What a family needs if it multiplies its predictors by each other: by a spread, or by scores of the levels."""
