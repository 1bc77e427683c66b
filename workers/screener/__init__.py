"""Picks the earlier items of a conversation that a new request needs."""
