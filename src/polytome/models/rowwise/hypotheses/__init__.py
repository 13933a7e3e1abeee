"""What tests and profile intervals ask of a row-wise model."""
