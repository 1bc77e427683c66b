"""Which files the agent is working on, so that folding can spare their text."""

import re

from ctxkeep.conversation.items import Item, Part
from ctxkeep.conversation.render.catalogue import arguments_of
from ctxkeep.conversation.tool_rules import is_one_of

_PATH_ARGUMENT = re.compile(r"(?:path|file|filename)s?$", re.IGNORECASE)
_FILE_NAME = re.compile(r"(?<![\w.-])[\w.-]+\.[A-Za-z]\w*")
_PRINTS_FILE = re.compile(r"(?:^|&& |; )(?:cat|nl|head|tail|sed -n|type|Get-Content) [^>]*$")
_LONGEST_COMMAND = 1000


class Files:
    """Tracks which items hold which files' text, and when each file was last used.

    Files go by their name alone, since one file has many paths.
    """

    def __init__(self, verbatim_tools: tuple[str, ...]) -> None:
        self._verbatim_tools = verbatim_tools
        self._held: dict[tuple[int, Part], set[str]] = {}  # the files whose text a part holds
        self._printed: dict[str, int] = {}  # the latest shell command to print each file
        self._last_use: dict[str, int] = {}

    def add(self, item: Item, step: int) -> None:
        """Note the files that a tool call names, prints or writes."""
        arguments = arguments_of(item)
        command = arguments.get("command")
        command = command[:_LONGEST_COMMAND].partition("\n")[0] if isinstance(command, str) else ""
        named, mentioned = _named(arguments), set(_FILE_NAME.findall(command))
        self._last_use.update(dict.fromkeys(named | mentioned, step))
        if named:
            self._held[item.identity, "arguments"] = named
        if named and is_one_of(item.tool, self._verbatim_tools):
            self._held[item.identity, "result"] = named
        elif _PRINTS_FILE.search(command):
            # An agent with only a shell prints a file again after each change.
            for name in mentioned:
                if earlier := self._printed.get(name):
                    self._held[earlier, "result"].remove(name)
                self._printed[name] = item.identity
            self._held[item.identity, "result"] = mentioned

    def last_use(self, identity: int, part: Part) -> int | None:
        """The step that last used the file whose text this part holds. None if it holds none."""
        return max(
            map(self._last_use.__getitem__, self._held.get((identity, part), ())), default=None
        )


def _named(arguments: dict[str, object]) -> set[str]:
    paths = [
        path
        for name, value in arguments.items()
        if _PATH_ARGUMENT.search(name)
        for path in (value if isinstance(value, list) else [value])
        if isinstance(path, str)
    ]
    return {path.replace("\\", "/").rpartition("/")[2] for path in paths} - {"", "."}
