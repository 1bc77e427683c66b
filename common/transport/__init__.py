"""Finds the broker and exchanges messages with it."""
