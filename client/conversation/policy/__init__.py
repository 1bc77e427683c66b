"""Decides what to fold. Pure functions of a snapshot of the request."""
