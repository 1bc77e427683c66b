"""The database: its file, its format, and the records of what users stored."""
