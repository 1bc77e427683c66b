"""Splits a shell command into the programs that it runs. Nothing is expanded."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import islice

_MOST_TOKENS = 2000
_DEEPEST = 3  # shells within shells
# What the shell expands is part of one word, whatever it holds.
_EXPANSION = r"(?:[$<=]\((?:[^()]|\([^()]*+\))*+\)|\$\{(?:[^{}]|\{[^{}]*+\})*+\}|`[^`]*+`)"
_TOKEN = re.compile(
    r"#[^\n]*+|\\\n"  # a comment, or a line that goes on
    r"|(?P<redirect>[\d&]?>[>|&]?|<<[<-]?|<(?!\())"
    r"|(?P<pipe>\|(?!\|)&?)"
    r"|(?P<end>&&?|\|\||[;\n])"
    rf"|(?P<word>(?:{_EXPANSION}|\$'(?:[^'\\]|\\.)*+'?|'[^']*+'?"
    rf'|"(?:(?=\$){_EXPANSION}|[^"\\]|\\.)*+"?'
    r"|\\[^\n]|[^\s;&|<>()\\])++)",
    re.DOTALL,
)
# A backslash before a letter or a dot is part of a Windows path.
_QUOTING = re.compile(r"""'([^']*+)'|"((?:[^"\\]|\\.)*+)"|\\([^\w.])""", re.DOTALL)
_ESCAPED_IN_QUOTES = re.compile(r'\\(["$`])')
_ASSIGNMENT = re.compile(r"\w+=")
_KEYWORDS = frozenset(["{", "}", "!", "if", "then", "elif", "else", "while", "until", "do"])
# Programs that run the rest of their arguments, each with its options that take a word.
_WRAPPERS = {
    "command": (),
    "env": ("-u", "-C"),
    "exec": (),
    "nice": (),
    "nohup": (),
    "stdbuf": (),
    "sudo": ("-u", "-g"),
    "time": ("-f", "-o"),
    "timeout": ("-s", "--signal"),
    "xargs": ("-I", "-d"),
}
_PREPARING = frozenset(["", ".", "cd", "pushd", "source", "export", "set", "unset", "for"])
_SHELLS = frozenset(["bash", "sh", "zsh", "dash", "ksh", "pwsh", "powershell", "cmd"])
_SCRIPT_OPTION = re.compile(r"-[a-z]{0,3}c|-command|/c", re.IGNORECASE)


@dataclass
class Program:
    """One stage of a pipeline."""

    words: list[str] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)  # files that its standard input comes from
    outputs: list[str] = field(default_factory=list)  # and that its standard output goes to

    @property
    def name(self) -> str:
        """The program's name in lower case, without its folder or `.exe`."""
        first = self.words[0] if self.words else ""
        return first.replace("\\", "/").rpartition("/")[2].lower().removesuffix(".exe")

    @property
    def arguments(self) -> list[str]:
        return self.words[1:]


Pipeline = list[Program]


def pipelines(command: str, depth: int = 0) -> Iterator[Pipeline]:
    """The command's pipelines, in order. It looks inside `timeout 5 ...` and `bash -c ...`."""
    for pipeline in _split(command):
        for program in pipeline:
            _unwrap(program)
        first, *rest = pipeline
        script = _script_of(first) if depth < _DEEPEST else ""
        for inner in pipelines(script, depth + 1) if script else [[first]]:
            inner[-1].outputs = inner[-1].outputs or first.outputs
            yield inner + rest


def first_program(command: str) -> Program | None:
    """The first program that a command runs: of `cd app && CI=1 make`, that is make."""
    programs = (first for first, *_ in pipelines(command))
    return next((program for program in programs if program.name not in _PREPARING), None)


def matches(command: str, patterns: Sequence[str]) -> bool:
    """Whether a glob pattern matches the whole command, or one of its programs with arguments."""
    stages = (" ".join(program.words) for each in pipelines(command) for program in each)
    texts = [command.strip(), *stages] if patterns and command else []
    return any(fnmatchcase(text, pattern) for text in texts for pattern in patterns)


def _split(command: str) -> Iterator[Pipeline]:
    pipeline, redirect = [Program()], ""
    for kind, text in islice(_tokens(command), _MOST_TOKENS):
        program = pipeline[-1]
        if kind == "end":
            yield pipeline
            pipeline = [Program()]
        elif kind == "pipe":
            pipeline.append(Program())
        elif kind == "word" and not redirect:
            program.words.append(text)
        elif kind == "word" and redirect == "<":
            program.inputs.append(text)
        elif kind == "word" and redirect.lstrip("1&") in (">", ">>", ">|"):
            program.outputs.append(text)
        redirect = text if kind == "redirect" else ""
    yield pipeline


def _tokens(command: str) -> Iterator[tuple[str, str]]:
    """The kind and the text of each token. The lines of a here-document are passed over."""
    position, previous, terminator = 0, "", ""
    while token := _TOKEN.search(command, position):
        kind, text, position = token.lastgroup or "", token[0], token.end()
        if kind == "word":
            text = _QUOTING.sub(_unquoted, text)
            terminator = text if previous in ("<<", "<<-") else terminator
        elif text == "\n" and terminator:
            line = re.compile(rf"^[ \t]*+{re.escape(terminator[:100])}\r?$", re.MULTILINE)
            found = line.search(command, position)
            position, terminator = found.end() if found else len(command), ""
        previous = token[0]
        yield kind, text


def _unquoted(part: re.Match[str]) -> str:
    return _ESCAPED_IN_QUOTES.sub(r"\1", part[2]) if part[2] else part[1] or part[3] or ""


def _unwrap(program: Program) -> None:
    """Remove the keywords, variables and wrappers that stand before the program itself."""
    words, options = program.words, None
    while words:
        is_option = options is not None and (words[0][:1] == "-" or words[0][:1].isdigit())
        if program.name in _WRAPPERS and len(words) > 1:
            options = _WRAPPERS[program.name]
        elif not (is_option or words[0] in _KEYWORDS or _ASSIGNMENT.match(words[0])):
            return
        del words[: 2 if options and words[0] in options else 1]


def _script_of(program: Program) -> str:
    """The script that a shell is given as an argument. Empty for any other program."""
    for place, word in enumerate(program.words if program.name in _SHELLS else ()):
        if _SCRIPT_OPTION.fullmatch(word):
            rest = program.words[place + 1 :]
            return " ".join(rest if program.name in ("pwsh", "powershell", "cmd") else rest[:1])
    return ""
