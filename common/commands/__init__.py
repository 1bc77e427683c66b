"""Tells what a shell command or a tool call runs, reads, writes and asks for. It runs nothing."""
