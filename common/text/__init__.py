"""Pure functions on text: clean, mask, decode, and split into words."""
