"""Prices saved conversations, with and without ctxkeep. A live conversation needs none of this."""
