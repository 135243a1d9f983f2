"""The record of every lesson, which is the truth that tables are built from. All SQL is here."""
