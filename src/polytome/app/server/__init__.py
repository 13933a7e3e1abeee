"""The local server, and what it keeps between requests."""
