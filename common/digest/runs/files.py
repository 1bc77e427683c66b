"""The line that names every file with a problem, for when a quotation cannot show them all."""

from collections import Counter, defaultdict

from ctxkeep.common.digest.lines import headings
from ctxkeep.common.digest.lines.reader import LineReader
from ctxkeep.common.digest.runs.problems import Problem
from ctxkeep.common.text.phrase import Phrase

BY_FILE = Phrase(
    "[{count} problems in {files} files{under}: {names}]",
    "[{files} 个文件{under}共有 {count} 个问题：{names}]",
)
UNDER = Phrase(" under {folder}", "（位于 {folder}）")
FOLDER = Phrase("{folder}* ({count} in {files} files)", "{folder}*（{files} 个文件，{count} 个）")
MORE = Phrase("and {count} more files", "另有 {count} 个文件")
_MOST_PLACED = 200  # problems whose file is sought in the lines around them
_WORTH_NAMING = range(12, 200)  # lengths of a folder that is named once for all files
_FRAME = 100  # characters of the line besides the names and the folder


def count(reader: LineReader, problems: list[Problem]) -> Counter[str]:
    """The number of problems in each file."""
    files: Counter[str] = Counter()
    for index, problem in enumerate(problems):
        file = problem.file
        if not file and index < _MOST_PLACED:
            line = headings.place(reader, problem.line)
            file = place["file"] if line and (place := headings.PLACE.search(line.text)) else ""
        if file:
            files[file] += 1
    return files


def index(files: Counter[str], room: int, language: str, *, exact: bool) -> str:
    """The files with their counts, in the fullest form that fits the room."""
    common = common_folder(list(files))
    common = common if len(common) in _WORTH_NAMING else ""
    counts = [(file.removeprefix(common), number) for file, number in files.most_common()]
    folders: defaultdict[str, list[tuple[str, int]]] = defaultdict(list)
    for file, number in counts:
        cut = max(file.rfind("/"), file.rfind("\\")) + 1
        folders[file[:cut]].append((file[cut:], number))
    forms = [
        [(_listed([entry]), 1) for entry in counts],
        [(f"{folder}{{{_listed(own)}}}", len(own)) for folder, own in folders.items()],
    ]
    if len(folders) > 1:
        forms.append(
            [(_summed(folder, own, language), len(own)) for folder, own in folders.items()]
        )
    room -= len(common) + _FRAME
    fitting = (form for form in forms if sum(len(text) + 2 for text, _ in form) <= room)
    names, named = [], 0
    for text, number in next(fitting, forms[0]):
        if (room := room - len(text) - 2) < 0:
            names.append(MORE(language, count=len(files) - named))
            break
        names.append(text)
        named += number
    return BY_FILE(
        language,
        count=files.total() if exact else f"{files.total()}+",
        files=len(files) if exact else f"{len(files)}+",
        under=UNDER(language, folder=common) if common else "",
        names=", ".join(names),
    )


def _listed(counts: list[tuple[str, int]]) -> str:
    return ", ".join(f"{file} ({number})" for file, number in counts)


def _summed(folder: str, counts: list[tuple[str, int]], language: str) -> str:
    if len(counts) == 1:
        return folder + _listed(counts)
    return FOLDER(language, folder=folder, count=sum(n for _, n in counts), files=len(counts))


def common_folder(paths: list[str]) -> str:
    """The folder that all the paths start with, with its last separator."""
    low, high = min(paths), max(paths)
    same = next((n for n, (a, b) in enumerate(zip(low, high, strict=False)) if a != b), len(low))
    return low[: max(low.rfind("/", 0, same), low.rfind("\\", 0, same)) + 1]
