"""Finds stored text: ranked search, the indexes behind it, and reading by ref."""
