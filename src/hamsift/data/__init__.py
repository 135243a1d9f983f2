"""Labelled texts and tables in the files that people keep them in."""
