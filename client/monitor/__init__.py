"""Looks at a store's cluster from outside, without ever starting it."""
