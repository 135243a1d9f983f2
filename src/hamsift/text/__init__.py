"""Folding, words and hashing, for the filter and for any other text."""
