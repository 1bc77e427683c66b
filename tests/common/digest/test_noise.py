import json
import random
import re

import pytest
from digest_tools import ERROR, buried, fixture, numbered, reply

USERS = [f"{a}{b}{c}" for a in "bdfklmnprs" for b in "aeiou" for c in "lmnrst"]
FORMATS = {
    "plain": "2031-05-01 10:{time} {level} {message}",
    "logfmt": 'time=10:{time} level={lower} msg="{message}"',
    "json": '{{"time":"10:{time}","level":"{lower}","msg":"{message}"}}',
    "bare": "{level}: {message}",
}


def log(form, news, lines=6000):
    rng = random.Random(1)
    messages = ["GET /items/{n} served in {n} ms", "user {user} signed in", "cache refreshed"]
    entries = [
        ("INFO", rng.choice(messages).format(n=rng.randrange(999), user=rng.choice(USERS)))
        for _ in range(lines)
    ]
    entries[lines // 2 : lines // 2] = news
    return [
        FORMATS[form].format(
            time=f"{n // 200:02}:{n % 60:02}", level=level, lower=level.lower(), message=message
        )
        for n, (level, message) in enumerate(entries)
    ]


@pytest.mark.parametrize("command", ["", "pytest -v", "cat run.log"])
def test_a_passing_run_is_its_summary_skips_and_warnings(command):
    rows = ["=== test session starts ===", "rootdir: /shop", ""]
    rows += [f"tests/test_shop.py::test_error_of_{user} PASSED{' ' * 25}[ 50%]" for user in USERS]
    rows[99:99] = kept = ["tests/test_shop.py::test_gpu SKIPPED (no GPU)   [ 50%]"]
    kept = [*kept, "  shop.py:9: DeprecationWarning: use total()", "=== 300 passed, 1 skipped ==="]
    result = reply("\n".join(rows + kept[1:]), command)
    assert result.kind == "noise"
    assert len(result.text) < 500
    assert re.findall(r"\[(\d+) lines like this]", result.text) == ["96", "204"]
    assert set(kept) <= set(result.text.split("\n"))


@pytest.mark.parametrize(
    ("tool", "parts"),
    [
        ("cargo-passed", ["unused variable: `x`\n --> src/lib.rs:1:17", "ok. 256 passed"]),
        ("jest-passed", ["Tests:       192 passed, 192 total\n"]),
    ],
)
def test_a_real_passing_run_is_short(tool, parts):
    result = reply(fixture(tool)).text
    assert len(result) < 1000
    assert [part for part in parts if part not in result] == []


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize(
    "news",
    [("ERROR", "the ledger is locked"), ("FATAL", "out of slots"), ("INFO", "leader stepped down")],
)
def test_the_one_line_of_a_log_that_matters_is_shown(form, news):
    rows = log(form, [news])
    result = reply("\n".join(rows), "docker logs api").text
    assert numbered(result)[0][3001] == rows[3000]
    assert len(result) < 1200
    assert result.count("lines like this]") >= 2


def test_errors_and_warnings_of_a_log_come_once_with_their_counts():
    news = [("ERROR", f"order {n} was lost") for n in range(40)] + [("WARN", "disk is slow")] * 9
    result = reply("\n".join(log("bare", news))).text
    assert "ERROR: order 0 was lost [40 lines like this]" in result
    assert "WARN: disk is slow [occurs 9 times]" in result
    assert result.count("was lost") == 1


def test_an_error_in_a_log_keeps_its_traceback():
    rows = log("plain", [("ERROR", "request crashed")])
    rows[3001:3001] = trace = [
        "Traceback (most recent call last):",
        '  File "app.py", line 7, in get',
        "    return carts[user]",
        "KeyError: 'ann'",
    ]
    assert "\n".join([rows[3000], *trace]) in reply("\n".join(rows)).text


def test_a_rare_number_in_a_column_is_shown():
    rows = [f'10.0.0.{n % 99} [01/May/2031:10:00:00] "GET /{n}" 200 {n}' for n in range(3000)]
    rows[1500] = rows[1500].replace(" 200 ", " 502 ")
    assert rows[1500] in reply("\n".join(rows)).text


@pytest.mark.parametrize("command", ["terraform plan", ""])
def test_the_resource_that_is_unlike_the_rest_is_shown(command):
    result = reply(fixture("terraform"), command).text
    assert "# terraform_data.web[40] must be replaced" in result
    assert result.count("] will be updated in-place") == 80
    assert "Plan: 1 to add, 80 to change, 1 to destroy." in result


@pytest.mark.parametrize("as_json", [False, True])
def test_an_odd_field_comes_with_the_name_of_its_record(as_json):
    states = ["Running"] * 300 + ["CrashLoopBackOff"] + ["Running"] * 299
    text = "".join(
        f"- metadata:\n    name: web-{n}\n    labels:\n      app: web\n"
        f"  status:\n    phase: {state}\n"
        for n, state in enumerate(states)
    )
    if as_json:  # cut off, so that it cannot be parsed
        pods = [{"metadata": {"name": f"web-{n}"}, "phase": s} for n, s in enumerate(states)]
        text = json.dumps(pods, indent=2)[:-9]
    result = reply(text).text
    assert result.index("web-300") < result.index("CrashLoopBackOff")


def test_a_failure_in_a_build_that_succeeded_is_shown():
    result = reply(buried(f"{ERROR}\n{ERROR}\nmake: *** [cart.o] Error 1")).text
    assert f"{ERROR} [occurs 2 times]" in result
    assert "make: *** [cart.o] Error 1" in result
