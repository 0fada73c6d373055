"""A sweep of every operator, aggregate, function family and type, beside DuckDB."""
