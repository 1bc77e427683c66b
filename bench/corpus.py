"""Build logs to measure with: real ones from a folder, or generated ones."""

import random
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from itertools import count, cycle
from pathlib import Path

from ctxkeep.common.text.clean import clean

OUTPUT = 4_000_000  # bytes in one command's output
_LINES = (
    "Downloading {word}-{n}.{m}.tar.gz ({n}{m} kB) sha256:{hex}",
    "[{n}/{m}] Building CXX object src/{word}/{other}.cpp.o",
    "src/{word}/{other}.c:{n}:{m}: warning: unused variable '{other}_{word}'",
    "tests/test_{word}.py::test_{other}_{n} \x1b[32mPASSED\x1b[0m [{m}%]",
    "12:{m}:{m}.{n} INFO  [{word}Service] request {hex} finished in {n} ms",
    "Installing {word} {n}.{m} with native extensions",
    "error: could not {other} the {word}: No such file or directory",
    "",
)


def outputs(folder: Path | None) -> Iterator[bytes]:
    """4 MB outputs without end. Real logs start over when they run out, with new hashes."""
    held = b""
    for log in _real(folder) if folder else _generated():
        held += log
        while len(held) >= OUTPUT:
            yield held[:OUTPUT]
            held = held[OUTPUT:]


def queries(sample: list[bytes]) -> dict[str, list[str]]:
    """Ten of each kind, drawn from the text itself."""
    text, rng = clean(b"".join(sample).decode(errors="replace")), random.Random(0)
    words = Counter(re.findall(r"\b[A-Za-z]{4,}\b", text))
    phrases = Counter(re.findall(r"\b[A-Za-z]{3,} [a-z]{3,} [a-z]{3,}\b", text))
    hashes = Counter(re.findall(r"\b(?=\d*[a-f])[0-9a-f]{12,40}\b", text))
    return {
        "common words": [word for word, _ in words.most_common(50)[::5]],
        "phrases": [phrase for phrase, _ in phrases.most_common(50)[::5]],
        "rare tokens": rng.sample([token for token, seen in hashes.items() if seen == 1], 10),
        "misses": [rng.randbytes(6).hex() for _ in range(5)]
        + [f"{a}_{b}Zq" for a, b in zip(*[iter(rng.sample(list(words), 10))] * 2, strict=True)],
    }


def _real(folder: Path) -> Iterator[bytes]:
    files = [path for path in folder.rglob("*") if path.is_file()]
    files.sort(key=lambda file: zlib.crc32(file.read_bytes()))  # mixed, whatever their names
    for lap in count():
        for file in files:
            log = file.read_bytes()
            if lap:  # so that a token that was rare stays rare
                log = re.sub(rb"\b[0-9a-f]{12,40}\b", _rehash, log)
            yield log


def _rehash(match: re.Match[bytes]) -> bytes:
    return random.randbytes(20).hex()[: len(match[0])].encode()


def _generated() -> Iterator[bytes]:
    rng = random.Random(0)
    words = ["".join(rng.choices("abcdefghilmnoprstu", k=rng.randint(4, 9))) for _ in range(3000)]
    for template in cycle(_LINES):
        lines = [
            template.format(
                word=rng.choice(words[:200]),
                other=rng.choice(words),
                n=rng.randrange(1000),
                m=rng.randrange(100),
                hex=rng.randbytes(8).hex(),
            )
            for _ in range(rng.randint(1, 60) if template else 1)
        ]
        yield "".join(f"{line}\n" for line in lines).encode()
