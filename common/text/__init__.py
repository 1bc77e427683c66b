"""Pure functions on text: clean, decode, normalise, match, and split into words."""
