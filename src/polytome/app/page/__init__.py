"""From an analysis and its results to HTML."""
