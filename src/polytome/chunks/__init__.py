"""A table in pieces, and where they are kept: in memory, on disk or on Dask workers."""
