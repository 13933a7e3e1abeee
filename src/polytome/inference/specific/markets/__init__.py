"""What a choice model says of a market: shares, their changes and calibration, surplus, and fit on new choices."""
