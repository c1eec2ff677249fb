"""Typed settings and the feeder topology."""
