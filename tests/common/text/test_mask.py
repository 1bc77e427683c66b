"""Credentials never reach the disk. Those here are made up, and put together when the tests run."""

import pytest
from harness import everything_written, python
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxkeep import Client
from ctxkeep.common.text.mask import Masker, mask, secrets_in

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
        ("+" + KEY.replace("\n", "\n+") + "\n+b", "+[MASKED]\n\n\n\n\n+b"),
        ('{"k": "' + KEY.replace("\n", "\\n") + '"}', '{"k": "[MASKED]"}'),
        (f"{BEGIN}\n{BODY}\n{BODY}\ncut off here", "[MASKED]\n\n\ncut off here"),
    ],
    ids=range(11),
)
def test_known_formats(text, masked):
    assert mask(text, []) == masked


@pytest.mark.parametrize(
    "text",
    [
        "git checkout sk-fix-login-redirect-on-safari https://host:8080?to=a@example.com",
        "task-management-system-overview risk-assessment-of-the-release",
        'http://host:8080/a@b {"url":"http://host:80","to":"a@b"} git@host:repo ssh://git@host',
        f'if line == "{BEGIN}":\n    start = n\nelif line == "{END}":',
    ],
)
def test_lookalikes_are_kept(text):
    assert mask(text, []) == text


def test_which_variables_are_secrets():
    variables = {
        "MY_API_KEY": "value-of-the-key",
        "npm_config_authToken": "value-of-the-token",
        "AWS_SECRET_ACCESS_KEY": "/abc/K7mDeN9GbPx4RfiC+Y2zQ8wLx",
        "TOKENIZERS_PARALLELISM": "a-long-enough-value",
        "MONKEY": "a-long-enough-value",
        "SHORT_SECRET": "elevenchars",
        "SSH_KEY": "/home/someone/.ssh/id",
        "SERVICE_KEY": "/run/secrets/MyServiceAccountKey2024.json",
        "KEY_FILE": "config/signing.pem",
        "TOKEN_PATH": "C:\\Users\\someone\\token",
    }
    secrets = secrets_in(variables)
    masked = [name for name, value in variables.items() if mask(value, secrets) != value]
    assert masked == list(variables)[:3]


@pytest.mark.parametrize(
    "printed",
    ["a$b\"c'd-0123456", "a\\$b\\\"c'd-0123456", "a$b\\\"c'd-0123456", "a$b\"c'\\''d-0123456"],
)
def test_a_secret_is_masked_however_it_is_quoted(printed):
    assert mask(f"={printed};", secrets_in({"PGPASSWORD": "a$b\"c'd-0123456"})) == "=[MASKED];"


@settings(max_examples=40)
@given(
    st.lists(
        st.sampled_from([TOKEN, KEY, "hunter2hunter2", " ", "\n", "x" * 9000, "y " * 16_000]),
        max_size=30,
    ),
    st.integers(100, 70_000),
)
def test_masking_in_pieces_is_masking_the_whole(parts, size):
    text, masker = " ".join(parts), Masker(["hunter2hunter2"])
    pieces = [masker.feed(text[start : start + size]) for start in range(0, len(text), size)]
    masked = "".join(pieces) + masker.feed("", last=True)
    assert masked == mask(text, ["hunter2hunter2"])
    assert masked.count("\n") == text.count("\n")
    assert not any(secret in masked for secret in (TOKEN, BODY, "hunter2"))


def test_no_file_holds_a_credential(home, ctx, monkeypatch):
    value = "correcthorsebatterystaple"
    monkeypatch.setenv("MY_API_KEY", value)
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", "false")
    text = f"before {TOKEN} {value} false after\n{KEY}\n" + "padding\n" * 1000
    run = ctx.exec(python(f"print({text!r})"))
    assert run.text.startswith("before [MASKED] [MASKED] false after\n[MASKED]\n\n\n\n\npadding")
    ctx.digest(text, tool=value)
    ctx.index(text, title=TOKEN, origin=value)
    assert len(ctx.search("false after", limit=9)) >= 3
    written = everything_written(home).lower()
    assert b"false after" in written
    assert [s for s in (TOKEN[4:], value[:-1], BODY) if s.lower().encode() in written] == []


def test_short_output_is_untouched_and_masking_can_be_turned_off(ctx):
    assert ctx.exec(python(f"print({TOKEN!r})")).text.startswith(TOKEN)
    with Client(mask_credentials=False) as plain:
        assert plain.read(plain.index(TOKEN).ref).text == TOKEN
