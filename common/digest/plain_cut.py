"""The cut that `truncation = "head-tail"` asks for: the first and last characters, exactly."""

from collections.abc import Iterable, Iterator

from ctxkeep.common.text.phrase import Phrase

EDGE = 2000
OMITTED = Phrase(
    "... [{count} characters of output omitted] ...", "... [省略 {count} 个字符的输出] ..."
)


class Edges:
    """The start, the end and the length of the pieces that have passed through `watch`."""

    def __init__(self) -> None:
        self.head, self.tail, self.total = "", "", 0

    def watch(self, pieces: Iterable[str]) -> Iterator[str]:
        for piece in pieces:
            self.head += piece[: 2 * EDGE - len(self.head)]
            self.tail = (self.tail + piece[-2 * EDGE :])[-2 * EDGE :]
            self.total += len(piece)
            yield piece

    @property
    def whole(self) -> bool:
        """Whether the cut leaves nothing out."""
        return self.total <= 2 * EDGE

    def cut(self, language: str) -> str:
        """The first and last characters, with the size of the gap between them."""
        if self.whole:
            return self.head
        marker = OMITTED(language, count=self.total - 2 * EDGE)
        return f"{self.head[:EDGE]}\n{marker}\n{self.tail[-EDGE:]}"


def plain(pieces: Iterable[str], language: str) -> str:
    """The first and last 2,000 characters of the text that `pieces` make up."""
    edges = Edges()
    for _ in edges.watch(pieces):
        pass
    return edges.cut(language)
