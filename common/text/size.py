"""Measures and cuts text by its bytes in UTF-8."""


def size(text: str) -> int:
    """The text's length in UTF-8, which across scripts follows tokens better than characters do."""
    return len(text) if text.isascii() else len(text.encode(errors="surrogatepass"))


def head(text: str, room: int) -> str:
    """The longest start of `text` that takes at most `room` bytes."""
    room = max(room, 0)
    return text[:room].encode(errors="replace")[:room].decode(errors="ignore")
