"""Tasks are data: parquet tables and one validated spec. This package builds, stores and opens them."""
