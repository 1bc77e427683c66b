"""The processes that do the work, and the pure text functions that they share."""
