"""A failure is quoted with what it takes to mend it, however many others there are."""

import subprocess
import sys
from itertools import product

import pytest
from digest_tools import chatter, reply

NAMES = ["".join(letters) for letters in product("bdfklm", "aeiou", "nrst")]


def pytest_block(name, message):
    return (
        f"________ test_{name} ________\n\n    def test_{name}():\n"
        + "        cart.add(item)\n" * 35
        + f">       assert check_{name}(cart)\nE       {message}\nE         \n"
        f"E         Use -v to get more diff\n\ntests/test_cart.py:{len(message)}: AssertionError\n"
    )


def tap(titles):
    frames = "          at Test.run (/app/node_modules/tape/lib/test.js:211:28)\n" * 8
    failures = "".join(
        f"not ok {n} {title}\n  ---\n    operator: equal\n    expected: {n}\n    actual:   -{n}\n"
        f"    at: Test.<anonymous> (/app/test/cart.js:{n}:7)\n    stack: |-\n"
        f"      Error: {title}\n{frames}  ...\n"
        for n, title in enumerate(titles, 1)
    )
    return f"{failures}\n1..{len(titles)}\n# fail  {len(titles)}\n"


def test_an_assertion_comes_with_its_statement_and_its_place():
    text = "".join(pytest_block(name, f"AssertionError: no {name}") for name in NAMES)
    shown = reply(text, "pytest", 1).text
    assert shown.count("\n>       assert check_") >= 8
    assert shown.count("\ntests/test_cart.py:22: AssertionError") >= 8


def test_the_commonest_error_is_not_crowded_out_by_single_ones():
    common = pytest_block("same", "KeyError: 'price'") * 20
    singles = "".join(pytest_block(name, f"AssertionError: no {name}") for name in NAMES)
    shown = reply(common + singles, "pytest", 1).text
    assert ">       assert check_same(cart)\nE       KeyError: 'price' [occurs 20 times]" in shown


def test_an_old_failure_keeps_its_values_among_many_new_ones():
    titles = [f"adds the {name} to the cart" for name in NAMES]
    earlier = reply(tap(titles[:20]), "npm test", 1).summary
    shown = reply(tap(titles), "npm test", 1, earlier=earlier).text
    assert (
        "not ok 1 adds the ban to the cart\n  ---\n    operator: equal\n    expected: 1\n" in shown
    )
    assert "actual:   -21\n" in shown


def test_tests_with_one_title_are_counted_each():
    earlier = reply(tap(["should be equal"] * 30), "npm test", 1).summary
    shown = reply(tap(["should be equal"] * 20), "npm test", 1, earlier=earlier).text
    assert shown.startswith("[Since the last run: 10 fixed, 0 new, 20 as before]")


def test_errors_differ_by_the_message_under_their_place():
    messages = ["called unwrap on a None value"] * 60
    messages[30] = "attempt to divide by zero"
    text = "".join(
        f"thread 'test_{n}' panicked at src/cart.rs:{n}:5:\n{message}\n{chatter(8)}"
        for n, message in enumerate(messages)
    )
    shown = reply(text, "cargo test", 101).text
    assert "src/cart.rs:30:5:\nattempt to divide by zero" in shown
    assert "[59 lines like this]\ncalled unwrap on a None value" in shown


def test_the_notes_of_a_repeated_warning_are_not_news():
    text = "".join(
        f"warning: unexpected name `{name}`\n  --> src/lib.rs:{n}:1\n   |\n"
        f"   = help: consider adding this:\n           allow `{name}` `{name[::-1]}`\n\n"
        for n, name in enumerate(NAMES, 1)
    )
    shown = reply(f"{text}    Finished in 1.5s\n", "cargo build").text
    assert "[120 lines like this]" in shown
    assert len(shown) < 500


def test_a_moved_file_is_named_with_the_shared_end_once():
    text = "".join(
        f"diff --git a/v1/src/{name}.py b/v2/src/{name}.py\n@@ -0,0 +1,40 @@\n"
        + "+total = 1\n" * 40
        for name in NAMES
    )
    assert "\n1-42 {v1 => v2}/src/ban.py +40 -0\n" in reply(text, "git diff").text


@pytest.mark.parametrize("style", ["long", "short"])
def test_failures_in_one_line_of_a_library_each_come_with_their_own(tmp_path, style):
    calls = {name: f"json.loads('{name}' * {n})" for n, name in enumerate(NAMES[:6], 1)}
    tests = "".join(f"def test_{name}():\n    {call}\n" for name, call in calls.items())
    (tmp_path / "test_cart.py").write_text(f"import json\n{tests}")
    run = [sys.executable, "-m", "pytest", f"--tb={style}"]
    text = subprocess.run(run, cwd=tmp_path, capture_output=True, text=True).stdout
    shown = reply(text, "pytest", 1).text
    for n, call in enumerate(calls.values()):
        assert call in shown
        assert f"test_cart.py:{3 + 2 * n}:" in shown
