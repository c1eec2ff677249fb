"""The stages, as batch steps with no I/O and no clock."""
