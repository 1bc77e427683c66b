"""Reads and rewrites the messages of each provider's format."""
