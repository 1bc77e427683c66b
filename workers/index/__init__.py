"""The only code that opens SQLite: storing, chunking, searching and erasing."""
