"""Measures text by its bytes in UTF-8, and cuts it."""

from collections.abc import Iterator

PIECE = 1 << 16  # characters that are worked on at once; so many stay in the processor's cache
BYTES_PER_TOKEN = 3  # an estimate, from the usage of recorded coding sessions


def pieces(text: str) -> Iterator[str]:
    return (text[start : start + PIECE] for start in range(0, len(text), PIECE))


def size(text: str) -> int:
    """The text's length in UTF-8, which across scripts follows tokens better than characters do."""
    return len(text) if text.isascii() else len(text.encode(errors="surrogatepass"))


def head(text: str, room: int) -> str:
    """The longest start of `text` that takes at most `room` bytes."""
    room = max(room, 0)
    return text[:room].encode(errors="replace")[:room].decode(errors="ignore")
