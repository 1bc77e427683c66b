"""Which files the agent is working on, so that folding and references can spare their text."""

import posixpath
import re

from ctxkeep.common.commands.description import CallDescription
from ctxkeep.common.commands.files import same_file
from ctxkeep.conversation.items import Item, Piece
from ctxkeep.conversation.tool_rules import is_one_of

_FILE_NAME = re.compile(r"(?<![\w.-])[\w.-]+\.[A-Za-z]\w*")
_EDITS = re.compile(r"edit|write|replace|patch|insert|create", re.IGNORECASE)  # in a tool's name
_SEARCHED = 4000


class Files:
    """Tracks which items hold which files' text, and when each file was last used or mentioned.

    Use goes by a file's name alone, since one file has many paths.
    """

    def __init__(self, verbatim_tools: tuple[str, ...]) -> None:
        self._verbatim_tools = verbatim_tools
        self._paths: dict[Piece, frozenset[str]] = {}  # the files that a piece is about
        self._reads: set[int] = set()  # the items whose result is the text of those files
        self._first_sights: set[int] = set()
        self._read_paths: dict[str, set[str]] = {}  # by name
        self.edited: set[str] = set()  # by name
        self.last_use: dict[str, int] = {}  # the step, by name

    def mention(self, text: str, step: int) -> None:
        """Note the files that a user's input, a reply or a command mentions."""
        self.last_use.update(dict.fromkeys(_FILE_NAME.findall(text[:_SEARCHED]), step))

    def add_call(self, item: Item, call: CallDescription, step: int) -> None:
        """Note the files that a call reads, writes or mentions."""
        named, printed = call.named, call.printed
        self.mention(call.command, step)
        self.last_use.update(dict.fromkeys(map(posixpath.basename, call.files), step))
        self._paths[item.identity, "arguments"] = named
        self._paths[item.identity, "result"] = named | printed
        edited = call.written | (named if _EDITS.search(item.tool) else frozenset())
        self.edited.update(map(posixpath.basename, edited))
        if is_one_of(item.tool, self._verbatim_tools) or printed:
            self._reads.add(item.identity)
            for path in named | printed:
                seen = self._read_paths.setdefault(posixpath.basename(path), set())
                if not any(same_file(path, other) for other in seen):
                    self._first_sights.add(item.identity)
                if not item.failed:
                    seen.add(path)

    def is_read(self, identity: int) -> bool:
        """Whether this item's result is a file's text."""
        return identity in self._reads

    def names(self, piece: Piece) -> tuple[str, ...]:
        """The names of the files that a piece is about."""
        return tuple({*map(posixpath.basename, self._paths.get(piece, ()))})

    def may_refer(self, identity: int, source: Piece) -> bool:
        """Whether a result may refer to the source.

        The first sight of a file refers to nothing, and a later one only to the same file.
        """
        if identity not in self._reads:
            return True
        return identity not in self._first_sights and any(
            same_file(ours, theirs)
            for ours in self._paths[identity, "result"]
            for theirs in self._paths.get(source, ())
        )
