"""The mathematics, with no I/O beyond loading and saving a model."""
