"""Finds credentials in text, and replaces them with a marker. `masker` is the way in."""
