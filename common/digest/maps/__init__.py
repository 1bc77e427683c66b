"""Maps text that was asked for and is too long to show, with a file for each kind."""
