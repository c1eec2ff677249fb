"""Partial discharge: a phase-resolved pattern in, a type of defect or `unknown` out."""
