"""Effects in one fit against those in another on the same rows."""
