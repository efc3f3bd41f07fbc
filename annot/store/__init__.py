"""The store: immutable Parquet parts under a numbered DuckDB catalog. See docs/store.md."""
