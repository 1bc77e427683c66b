"""Starts worker processes, watches them, and runs the loop inside each."""
