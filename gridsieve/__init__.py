"""Alarm cleaning for power distribution grids: one fault, one alarm, and never none."""
