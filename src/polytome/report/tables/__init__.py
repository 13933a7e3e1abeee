"""One table model, and a writer for each format."""
