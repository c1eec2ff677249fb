"""Labelled alarm days from a circuit model."""
