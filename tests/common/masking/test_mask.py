"""Credentials never reach the disk. Those here are made up, and put together when the tests run."""

import base64
import json
import random
import re
import tracemalloc

import pytest
from harness import everything_written, python
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxkeep import Client
from ctxkeep.common.masking.masker import MARKER, Masker, mask
from ctxkeep.common.masking.names import is_secret_name
from ctxkeep.common.masking.variables import secrets_in

TOKEN = "ghp_" + "a1B2" * 9
BEGIN, END = (f"-----{edge} RSA PRIVATE KEY-----" for edge in ("BEGIN", "END"))
BODY = "MIIE" + "vQIBADAN" * 7
KEY = f"{BEGIN}\n{BODY}\n{BODY}\nQUJD==\n{END}"


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        (f"token={TOKEN};", "token=[MASKED];"),
        ("é " + "sk-" + "proj-" + "x9" * 20, "é [MASKED]"),
        ('"a\\n' + "AKIA" + "IOSFODNN7EXAMPLE" + '"', '"a\\n[MASKED]"'),
        ("postgres://app:p@ss:w0rd@db/x", "postgres://app:[MASKED]@db/x"),
        ("db:\\/\\/u:secret@h db://u:pa/ss+X@h", "db:\\/\\/u:[MASKED]@h db://u:[MASKED]@h"),
        (
            '\\"authorization\\": [\\"Basic dXNlcjpwYXNzd29yZA==',
            '\\"authorization\\": [\\"Basic [MASKED]',
        ),
        ("Authorization: Bearer abcdef0123456789", "Authorization: Bearer [MASKED]"),
        (f"a\n{KEY}\nb", "a\n[MASKED]\n\n\n\n\nb"),
        ("+" + KEY.replace("\n", "\n+") + "\n+b", "+[MASKED]\n+\n+\n+\n+\n+b"),
        ('{"k": "' + KEY.replace("\n", "\\n") + '"}', '{"k": "[MASKED]"}'),
        (f"{BEGIN}\n{BODY}\n{BODY}\ncut off here", "[MASKED]\n\n\ncut off here"),
        (KEY.replace("\n", " ") + " next", "[MASKED] next"),
        (f'"{BEGIN}\\n{BODY}\\n{BODY}', '"[MASKED]'),
        (f"{BEGIN}\r\nProc-Type: 4\r\n\r\n{BODY}\r\n{END}", "[MASKED]\r\nProc-Type: 4\r\n\r\n\r\n"),
        (
            f"9: {BEGIN}\n10: {BODY}\n11: it started\n12: {BODY}\n13: QUJD\n14: {END}",
            "9: [MASKED]\n10: \n11: it started\n12: \n13: \n14: ",
        ),
        (f'"{BEGIN}\\n" +\n"{BODY}\\n" +\n"{END}"', '"[MASKED]\\n" +\n"\\n" +\n""'),
    ],
    ids=range(16),
)
def test_known_formats(text, masked):
    assert mask(text, []) == masked


@pytest.mark.parametrize(
    "token",
    [
        "github_pat_<22>_<59>",
        "glpat-<20>",
        "xoxb-1234567890-<24>",
        "sk_live_<24>",
        "sk-<48>",
        "sk-ant-api03-<93>",
        "npm_<36>",
        "hf_<34>",
        "AIza<35>",
        "ya29.<60>",
        "GOCSPX-<28>",
        "SG.<22>.<43>",
        "pypi-AgE<70>",
        "eyJ<17>.eyJ<40>.<43>",
    ],
)
def test_services_tokens(token):
    rng = random.Random(token)
    for _ in range(50):
        text = re.sub(r"<(\d+)>", lambda size: random_text(rng, int(size[1])), token)
        assert mask(f"-{text}\n({text})", []) == "-[MASKED]\n([MASKED])"


def random_text(rng, size):
    return base64.b64encode(rng.randbytes(size), b"a1").decode()[:size]


def test_a_mention_of_a_key_is_kept():
    text = f'if line == "{BEGIN}":\n    start = n\nelif line == "{END}":\n{BEGIN}\n...\n{END}'
    assert mask(text, []) == text


@pytest.mark.parametrize("width", [64, 76, 300_000])
@pytest.mark.parametrize("signs", [b"+/", b"-_"])
def test_random_base64_is_kept_even_where_it_holds_a_prefix(width, signs):
    rng = random.Random(width)
    text = base64.b64encode(rng.randbytes(225_000), signs).decode()
    prefixes = ["AIza", "AKIA", "eyJ", "Pwd", "token"]
    prefixes += ["sk-", "hf_", "ghp_", "npm_"] if signs == b"-_" else []
    lines = []
    for start in range(0, len(text) - width + 1, width):
        prefix, line = rng.choice(prefixes), text[start : start + width]
        at = rng.choice([0, 0, 9])
        line = line[:at] + prefix + line[at + len(prefix) :]
        lines.append(line if at == 0 else line[: at - 1] + "Q" + line[at:])
    assert mask("\n".join(lines), []).split("\n") == lines


@pytest.mark.parametrize(
    ("names", "is_secret"),
    [
        ("DB_PASS MYSQL_PWD PGPASSWORD SSHPASS GH_TOKEN STRIPE_KEY APIKEY TOKEN_GITHUB", True),
        ("SECRET_KEY_BASE npm_config__authToken api_key GPG_PASSPHRASE REDISCLI_AUTH", True),
        ("CACHE_KEY TOKEN_URL PWD OLDPWD PATH SSH_AUTH_SOCK GIT_ASKPASS KEYBOARD MONKEY", False),
        ("PASSWORD_FILE MAX_TOKENS SECRET_NAME SSH_PUBLIC_KEY XAUTHORITY _ 1", False),
    ],
)
def test_which_names_are_secret(names, is_secret):
    assert [name for name in names.split() if is_secret_name(name) != is_secret] == []


def test_which_variables_are_secrets():
    variables = {
        "MY_API_KEY": "value-of-the-key",
        "npm_config_authToken": "value-of-the-token",
        "AWS_SECRET_ACCESS_KEY": "/abc/K7mDeN9GbPx4RfiC+Y2zQ8wLx",
        "DB_PASS": "Zq7madeUp91",
        "MYSQL_PWD": "hunter22",
        "CACHE_KEY": "node_modules",
        "BUILD_CACHE_KEY": "v1-9f86d081884c7d659a2f",
        "LAYOUT_KEY": "left_hand_column",
        "TOKEN_URL": "https://example.com/oauth2/token",
        "POSTGRES_PASSWORD": "postgres",
        "TOKENIZERS_PARALLELISM": "a-long-enough-value",
        "MONKEY": "a-long-enough-value",
        "SHORT_SECRET": "elevenchars",
        "SSH_KEY": "/home/someone/.ssh/id",
        "SERVICE_KEY": "/run/secrets/MyServiceAccountKey2024.json",
        "KEY_FILE": "config/encryption.pem",
        "TOKEN_PATH": "C:\\Users\\someone\\token",
    }
    secrets = secrets_in(variables)
    masked = [name for name, value in variables.items() if mask(value, secrets) != value]
    assert masked == list(variables)[:5]


@pytest.mark.parametrize(
    "printed",
    ["a$b\"c'd-0123456", "a\\$b\\\"c'd-0123456", "a$b\\\"c'd-0123456", "a$b\"c'\\''d-0123456"],
)
def test_a_secret_is_masked_however_it_is_quoted(printed):
    assert mask(f"={printed};", secrets_in({"PGPASSWORD": "a$b\"c'd-0123456"})) == "=[MASKED];"


KNOWN = ["hunter2hunter2", "one\ntwo\nthree"]
FRAGMENTS = [
    *(TOKEN, KEY, BEGIN, END, BODY, json.dumps(KEY), *KNOWN, "one\n", "Zq7madeUp91", "密码"),
    *("password", "DB_PASSWORD", "name: API_KEY\n value: ", "Cookie: a=", "curl -u a:", "db://a:"),
    *("=", ": ", ": |\n ", '"', "'", '\\"', "@", ";", "&", ">", "</", " ", " ", "\n", "\n", "\r\n"),
]


def in_pieces(text, sizes):
    masker, pieces, start = Masker(KNOWN), [], 0
    while start < len(text):
        size = next(sizes)
        pieces.append(masker.feed(text[start : start + size]))
        start += size
    return "".join(pieces) + masker.feed("", last=True)


@pytest.mark.parametrize("seed", range(4))
def test_masking_in_pieces_is_masking_the_whole(seed):
    rng = random.Random(seed)
    for _ in range(150):
        text = "".join(rng.choices(FRAGMENTS, k=rng.randrange(80)))
        sizes = iter(lambda: rng.choice([1, 7, 60, 900]), None)
        assert in_pieces(text, sizes) == mask(text, KNOWN)


@pytest.mark.parametrize("seed", range(4))
def test_very_long_lines_in_pieces(seed):
    rng = random.Random(seed)
    fragments = [part for part in FRAGMENTS if "\n" not in part] + ["x" * 900, "y " * 400]
    lines = ["".join(rng.choices(fragments, k=rng.choice([9, 1500, 4000]))) for _ in range(4)]
    text = f"\n{KEY}\n".join(lines)
    sizes = iter(lambda: rng.choice([50, 4000, 70_000, 140_000]), None)
    assert in_pieces(text, sizes) == mask(text, KNOWN)


def test_no_secret_is_lost_where_a_long_line_is_cut():
    unit = f"{TOKEN} password=Zq7madeUp91 {json.dumps(KEY)} hunter2hunter2 "
    expected = '[MASKED] password=[MASKED] "[MASKED]" [MASKED] '
    for shift in range(0, len(unit), 13):
        padding = " " * (131_072 - shift)
        assert mask(padding + unit + padding, KNOWN) == padding + expected + padding


@settings(max_examples=200, derandomize=True)
@given(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=5), max_size=40).map("".join))
def test_masking_only_takes_parts_out_of_lines(text):
    has_block = BEGIN in text or KNOWN[1] in text
    for old, new in zip(text.split("\n"), mask(text, KNOWN).split("\n"), strict=True):
        if has_block:  # whose later lines have no marker of their own
            rest = iter(old)
            assert all(char in rest for char in new.replace(MARKER, ""))
        else:
            assert re.fullmatch(".+".join(map(re.escape, new.split(MARKER))), old)


def test_text_with_no_secret_name_or_format_is_unchanged():
    rng = random.Random(1)
    punctuation = [part for part in FRAGMENTS if len(part) <= 2 and part.isascii()]
    others = ["user", "commit", "sha256", "id", "İß", "日本語", "\ud800", "\0", "\x0c", "\u2028"]
    for _ in range(300):
        data = [rng.randbytes(20).hex(), random_text(rng, 12), "Zq7madeUp91"]
        text = "".join(rng.choices(punctuation + others + data, k=60))
        assert mask(text, []) == text


def test_a_complete_line_comes_back_at_once():
    masker = Masker(KNOWN)
    assert masker.feed("ready\npassword=Zq7") == "ready\n"
    assert (
        masker.feed("madeUp91\n- name: DB_PASSWORD\n") == "password=[MASKED]\n- name: DB_PASSWORD\n"
    )
    assert masker.feed("  value: Zq7madeUp91\n") == "  value: [MASKED]\n"
    assert masker.feed(f"a\n{BEGIN}\n{BODY}\n") == "a\n"
    assert masker.feed(f"{END}\nb\n") == "[MASKED]\n\n\nb\n"
    mention = f"{BEGIN}\nis the line that a key of that kind starts with\n"
    assert masker.feed(mention) == mention
    assert masker.feed("one\ntwo\n") == ""
    assert masker.feed("three\n") == "[MASKED]\n\n\n"


@pytest.mark.parametrize("start", ["", "password=", BEGIN, f"{BEGIN}\n"])
def test_memory_is_bounded_on_an_endless_line(start):
    masker = Masker(KNOWN)
    masker.feed(start)
    tracemalloc.start()
    try:
        for _ in range(200):
            masker.feed("aB3" * 20_000)
        assert tracemalloc.get_traced_memory()[1] < 4_000_000
    finally:
        tracemalloc.stop()


def test_commands_titles_and_output_are_masked(home, ctx, monkeypatch):
    monkeypatch.setenv("DB_PASS", "Zq7madeUp91")
    monkeypatch.setenv("CACHE_KEY", "node_modules")
    script = "import os; print('PGPASSWORD=Zq7madeUp92', os.environ['DB_PASS'], 'node_modules')"
    run = ctx.exec(python(script + "; print('padding\\n' * 1000)"))
    assert ctx.read(run.ref).text.startswith("PGPASSWORD=[MASKED] [MASKED] node_modules\n")
    ctx.index("a note", title="login with password=Zq7madeUp93")
    assert b"zq7madeup9" not in everything_written(home).lower()


def test_no_file_holds_a_credential(home, ctx, monkeypatch):
    value = "correcthorsebatterystaple"
    monkeypatch.setenv("MY_API_KEY", value)
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", "false")
    text = f"before {TOKEN} {value} false after\n{KEY}\n" + "padding\n" * 1000
    run = ctx.exec(python(f"print({text!r})"))
    assert run.text.startswith("before [MASKED] [MASKED] false after\n[MASKED]\n\n\n\n\npadding")
    ctx.digest(text, tool=value)
    ctx.index(text, title=TOKEN, origin=value)
    assert [bool(ctx.search("false after", ref=each.ref)) for each in ctx.sources()] == [True] * 3
    written = everything_written(home).lower()
    assert b"false after" in written
    assert [s for s in (TOKEN[4:], value[:-1], BODY) if s.lower().encode() in written] == []


def test_short_output_is_untouched_and_masking_can_be_turned_off(ctx):
    assert ctx.exec(python(f"print({TOKEN!r})")).text.startswith(TOKEN)
    with Client(mask_credentials=False) as plain:
        assert plain.read(plain.index(TOKEN).ref).text == TOKEN
