"""Reads output line by line: what kind each line is, which are alike, and how to quote some."""
