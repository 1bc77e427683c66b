"""Writes the text that ctxkeep puts into a request: stubs, notes and released items."""
