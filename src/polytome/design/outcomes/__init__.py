"""The left side of a formula. Each kind of outcome knows how it is read, checked and named."""
