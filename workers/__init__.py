"""The processes that do the work: one folder for each kind."""
