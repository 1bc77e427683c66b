"""Digests the output of tests, builds and logs, whether they failed or passed."""
