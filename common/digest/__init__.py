"""Shortens long output. Pure functions; `kinds` lists the kinds of output that it knows."""
