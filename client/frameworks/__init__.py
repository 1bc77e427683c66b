"""Adapters for Python agent frameworks, one in each file. `adapter` has what they share."""
