"""Conversations: a numbered catalogue, and folding that lowers the bill."""
