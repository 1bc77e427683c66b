"""A failed command with 4 MB of output that is no build log, beside the plain design.

python bench/other_output.py
"""

import json
import random
from collections.abc import Callable
from itertools import count

import corpus
from speed import show, time_large_outputs, versus

rng = random.Random(0)
WORDS = ["".join(rng.choices("abcdefghiklmnoprstu", k=rng.randint(3, 9))) for _ in range(5000)]
HANZI = [chr(code) for code in range(0x4E00, 0x5A00)]


def word() -> str:
    return rng.choice(WORDS)


# Each makes the nth part of its output.
KINDS: dict[str, Callable[[int], str]] = {
    "stack traces": lambda n: (
        f"\tat com.{word()}.Main.{word()}(Main.java:{n % 900})\n"
        if n % 40
        else f"java.lang.IllegalStateException: {word()}\n"
    ),
    "passing tests": lambda n: f"  ✓ {word()} should {word()} the {word()} ({n % 90} ms)\n",
    "a log in Chinese": lambda n: (
        f"12:00:{n % 60:02} 信息：{''.join(rng.choices(HANZI, k=20))}。\n"
    ),
    "a progress bar": lambda n: f"\r{n % 100:3}%|{'█' * (n % 100 // 10):10}| {n}/90000 [9.5it/s]",
    "CSV": lambda n: f"{n},{word()},{rng.random():.4f},{word()}@example.com\n",
    "paths, with CRLF": lambda n: f"  Compiling {word()}.cs -> C:\\src\\{word()}\\bin\r\n",
    "an access log": lambda n: f'10.0.{n % 255}.1 "GET /{word()}?page={n} HTTP/1.1" 200 {n}\n',
    "compiler errors": lambda n: f"src/{word()}.ts({n},3): error TS2304: No name '{word()}'.\n",
    "JSON lines with a key": lambda n: json.dumps({"id": n, "key": word(), "msg": word()}) + "\n",
    "a spinner with new words": lambda n: f"\x1b[2K\r- {word()}: {word()} done in {n % 999}ms",
}


def output_of(make_part: Callable[[int], str]) -> bytes:
    output, numbers = bytearray(), count()
    while len(output) < corpus.OUTPUT:
        output += make_part(next(numbers)).encode()
    return bytes(output)


def main() -> None:
    for kind, make_part in KINDS.items():
        ours, theirs = time_large_outputs([output_of(make_part) for _ in range(3)])
        show(kind, theirs / ours, "x faster than plain", versus(ours, theirs))


if __name__ == "__main__":
    main()
