"""Features, the table, scoring, training and the reference mail. No I/O but its own files."""
