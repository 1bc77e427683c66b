"""Measures masking both ways: what it changes by mistake, and what share of secrets it catches.

    python bench/masking.py [--show] FOLDER...

Each folder is a body of source. Every line that masking changes there counts as an alarm, also
where a test or an example does hold a password. --show prints those lines, and the missed secrets.
"""

import argparse
import base64
import json
import random
import string
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import quote

from ctxkeep.common.masking.masker import MARKER, Masker, mask

ALPHANUMERIC = string.ascii_letters + string.digits
WORDS = ["maple", "harbor", "tiger", "velvet", "summer", "falcon", "copper", "meadow", "walrus"]
SECRETS: dict[str, Callable[[random.Random], str]] = {
    "letters and digits": lambda r: "".join(r.choices(ALPHANUMERIC, k=r.randint(10, 40))),
    "hex": lambda r: r.randbytes(r.choice([16, 20, 32])).hex(),
    "base64": lambda r: base64.b64encode(r.randbytes(r.choice([16, 30, 32]))).decode(),
    "base64url": lambda r: base64.urlsafe_b64encode(r.randbytes(33)).decode(),
    "UUID": lambda r: str(uuid.UUID(int=r.getrandbits(128))),
    "with signs": lambda r: "".join(r.choices(ALPHANUMERIC + "!@#$%^&*()-_+", k=r.randint(12, 24))),
    "word and number": lambda r: (
        f"{r.choice(WORDS).title()}{r.randint(1, 2030)}{r.choice(['', '!'])}"
    ),
    "words alone": lambda r: r.choice(["", "-"]).join(r.sample(WORDS, 3)),
}
# <S> is the secret, and <U> the secret as a URL quotes it.
FORMS = [
    "DB_PASSWORD=<S>",
    "GITHUB_TOKEN=<S>",
    'declare -x API_KEY="<S>"',
    "export JWT_SECRET='<S>'",
    "+ PGPASSWORD='<S>' psql -h db -U app",
    "+MYSQL_PWD=<S>",
    "deploy/.env:12:SMTP_PASS=<S>",
    "web-1  | 2026-03-01T10:00:00Z REDIS_PASSWORD=<S>",
    "ENV ADMIN_PASSWORD <S>",
    "aws_secret_access_key = <S>",
    'password = "<S>"',
    "spring.datasource.password=<S>",
    "//registry.example.com/:_authToken=<S>",
    "  password: <S>",
    "      POSTGRES_PASSWORD: <S>",
    "    - name: DB_PASSWORD\n      value: <S>",
    "  client_secret: >-\n    <S>",
    '{"user":"app","password":"<S>","port":5432}',
    '  "SecretAccessKey": "<S>",',
    '{"name": "API_TOKEN", "value": "<S>"}',
    json.dumps({"SecretString": json.dumps({"username": "app", "password": "<S>"})}),
    '            "POSTGRES_PASSWORD=<S>",',
    "{'user': 'app', 'passwd': '<S>'}",
    "  <password><S></password>",
    '<add key="ApiKey" value="<S>" />',
    "define('DB_PASSWORD', '<S>');",
    '  ~ master_password = "<S>" -> null',
    "Server=db;User Id=sa;Password=<S>;Encrypt=true",
    "AccountName=logs;AccountKey=<S>;EndpointSuffix=core.windows.net",
    "host=db user=app password=<S> sslmode=require",
    "postgres://app:<U>@db:5432/app",
    "app:<S>@tcp(db:3306)/app",
    '"GET /login?user=ann&password=<U>&next=%2F HTTP/1.1" 302',
    "> Authorization: Bearer <S>",
    "> x-api-key: <S>",
    "> Cookie: theme=dark; sessionid=<U>",
    "< Set-Cookie: sid=<U>; Path=/; HttpOnly",
    "curl -H 'PRIVATE-TOKEN: <S>' https://git.example.com",
    "curl -s -u 'ann:<S>' https://example.com",
    "mysql -u root -p'<S>' app",
    "helm repo add r https://example.com --password '<S>'",
    "server --api-key=<S> --port 80",
    "docker login -u ann -p '<S>' registry.example.com",
    "machine example.com login ann password <S>",
    "CREATE USER app WITH PASSWORD '<S>';",
    'level=info msg="connecting" password=<S> attempt=1',
]


def source_files(folder: Path) -> Iterator[tuple[Path, str]]:
    """The folder's UTF-8 files of up to 1 MB."""
    for path in sorted(folder.rglob("*")):
        if path.is_file() and not path.is_symlink() and path.stat().st_size <= 1_000_000:
            try:
                text = path.read_bytes().decode()
            except UnicodeDecodeError:
                continue
            if "\0" not in text:
                yield path, text


def changed_lines(text: str) -> list[tuple[str, str]]:
    """Each line that gets a marker, before and after. A private key counts once."""
    masked = mask(text, [])
    if masked == text:
        return []
    pairs = zip(text.split("\n"), masked.split("\n"), strict=True)
    return [(old, new) for old, new in pairs if old != new and MARKER in new]


def alarms_in_source(folder: Path, show: bool) -> None:
    files = lines = size = alarms = 0
    for path, text in source_files(folder):
        files, lines, size = files + 1, lines + text.count("\n"), size + len(text)
        for old, new in changed_lines(text):
            alarms += 1
            if show:
                start = max(0, new.index(MARKER) - 50)
                print(f"  {path.name}: {old[start : start + 110].strip()}")
    print(
        f"{folder}: {alarms} alarms in {files:,} files, {lines:,} lines, {size / 1e6:.0f} MB:"
        f" {alarms / max(lines, 1) * 1e6:.1f} in a million lines"
    )


def alarms_in_base64(megabytes: int) -> None:
    rng = random.Random(1)
    for name, signs in ("base64", b"+/"), ("base64url", b"-_"):
        alarms = 0
        for number in range(megabytes):
            text = base64.b64encode(rng.randbytes(750_000), signs).decode()
            width = (76, 64, len(text))[number % 3]
            lines = (text[start : start + width] for start in range(0, len(text), width))
            alarms += len(changed_lines("\n".join(lines)))
        print(f"random {name}: {alarms} alarms in {megabytes} MB")


def secrets_caught(seed: int, show: bool) -> None:
    """Caught means that no part of the secret is left; exact, that nothing else changed either."""
    rng, rounds = random.Random(seed), 25
    for kind, make in SECRETS.items():
        caught = exact = 0
        missed: Counter[str] = Counter()
        for form in FORMS * rounds:
            secret = make(rng)
            text = form.replace("<S>", secret).replace("<U>", quote(secret, safe=""))
            masked = mask(text, [])
            is_exact = masked == form.replace("<S>", MARKER).replace("<U>", MARKER)
            parts = (secret[start : start + 4] for start in range(len(secret) - 3))
            exact += is_exact
            caught += is_exact or not any(part in masked and part not in form for part in parts)
            missed[form] += not is_exact
            if show and not is_exact and missed[form] == 1:
                print(f"  {text!r} gave {masked!r}")
        total = len(FORMS) * rounds
        print(f"{kind}: {caught / total:.1%} of {total:,} caught, {exact / total:.1%} exactly")


def speed() -> None:
    rng = random.Random(1)
    log = "".join(
        f"2026-03-01T10:{n % 60:02}:11Z INFO [worker-{n % 9}] GET /api/v1/items/{n} status=200"
        f" request_id={rng.getrandbits(64):x} took {rng.random():.3f}s\n"
        for n in range(200_000)
    )
    masker, began = Masker([]), time.process_time()
    for start in range(0, len(log), 65_536):
        masker.feed(log[start : start + 65_536])
    print(f"a server log: {len(log) / 1e6 / (time.process_time() - began):.0f} MB/s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--show", action="store_true")
    parser.add_argument("--seed", type=int, default=1, help="of the made-up secrets")
    parser.add_argument("--base64", type=int, default=400, metavar="MB")
    arguments = parser.parse_args()
    for folder in arguments.folders:
        alarms_in_source(folder, arguments.show)
    alarms_in_base64(arguments.base64)
    secrets_caught(arguments.seed, arguments.show)
    speed()


if __name__ == "__main__":
    main()
