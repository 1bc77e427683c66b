"""Starts and watches the processes that a client's calls need."""
