"""Pure functions on text that several roles need."""
