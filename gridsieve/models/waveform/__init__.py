"""What a recording shows: its canonical form, its code, and the physics in it."""
