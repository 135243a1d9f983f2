"""Features, the table, scoring, training and the starter. No I/O but its own files."""
