"""Work that goes on between requests: indexing, erasing, checking and repair."""
