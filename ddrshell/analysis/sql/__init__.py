"""SQL over a dump: its tables are decoded column by column, and DuckDB runs the query."""
