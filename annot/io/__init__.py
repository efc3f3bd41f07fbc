"""File input and output: compressed text, delimited tables, workbooks and query results."""
