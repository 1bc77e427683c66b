"""Runs commands for the one client that started it, and ends their whole process tree."""
