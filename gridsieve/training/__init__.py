"""Fitting a cleaner model."""
