"""Measuring the filter on labelled mail: protocols, figures and the report."""
