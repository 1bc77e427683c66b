import pytest
from digest_tools import chatter, reply


def pytest_run(failing, line=1):
    def message(n):
        return "TypeError: no price" if n == 99 else f"assert {n} == {line}"

    details = "".join(
        f"_______ test_{n} _______\n\n    def test_{n}():\n"
        f">       check_the_total_of_the_cart({n})\n"
        f"E       {message(n)}\n\ntest_cart.py:{n + line}: Error\n{chatter(6)}"
        for n in failing
    )
    names = "".join(f"FAILED test_cart.py::test_{n} - {message(n)}\n" for n in failing)
    return f"{details}{names}=== {len(failing)} failed in {line}.0s ===\n"


def gcc_run(names, line=1):
    errors = (f"a.c:{n + line}:1: error: '{name}' undeclared\n" for n, name in enumerate(names))
    return chatter(200) + "".join(errors)


PASSED = "".join(f"test_cart.py::test_{n} PASSED [ 50%]\n" for n in range(300)) + "300 passed\n"


def test_says_what_changed_and_shows_the_new_failure():
    before = reply(pytest_run(range(23)), "pytest", 1)
    now = pytest_run([*range(8, 16), 99, *range(16, 23)], line=5)
    result = reply(now, "pytest", 1, earlier=before.summary).text
    assert result.startswith("[Since the last run: 8 fixed, 1 new, 15 as before]\n")
    assert "test_99 - TypeError: no price [new]" in result
    assert ">       check_the_total_of_the_cart(99)\nE       TypeError: no price" in result
    assert "E       assert 8 == 5" in result  # the reply stands alone


def test_errors_that_only_moved_are_as_before():
    before = reply(gcc_run(["tax", "tax", "rate"]), "make", 2)
    result = reply(gcc_run(["cart", "tax", "rate"], 9), "make", 2, earlier=before.summary).text
    assert result.startswith("[Since the last run: 1 fixed, 1 new, 2 as before]\n")
    assert "'cart' undeclared [new]" in result


def test_from_failing_to_passing_and_back():
    failing = reply(pytest_run(range(23)), "pytest", 1)
    passing = reply(PASSED, "pytest", earlier=failing.summary, language="zh")
    assert passing.text.startswith("[与上次运行相比：23 个已修复，0 个新增，0 个依旧]\n")
    assert "last run" not in reply(PASSED, "pytest", earlier=passing.summary).text
    again = reply(pytest_run(range(23)), "pytest", 1, earlier=passing.summary)
    assert "0 fixed, 23 new, 0 as before" in again.text


@pytest.mark.parametrize("text", [gcc_run(["tax"]), chatter(300) + "Killed\n"])
def test_tests_that_did_not_run_are_not_called_fixed(text):
    before = reply(pytest_run(range(23)), "make test", 1)
    assert "fixed" not in reply(text, "make test", 2, earlier=before.summary).text


@pytest.mark.parametrize("earlier", [b"", b"\x01", b"\x09\x01abc", b"\x01\x01ab", b"not a summary"])
def test_an_unreadable_summary_is_ignored(earlier):
    text = pytest_run(range(23))
    assert reply(text, code=1, earlier=earlier) == reply(text, code=1)


@pytest.mark.parametrize("count", [1, 1000, 5000])
def test_a_summary_is_small_and_holds_no_text(count):
    summary = reply(gcc_run([f"secret{n}" for n in range(count)]), code=1).summary
    assert len(summary) < 4096
    assert b"secret" not in summary


def verbose(failing, ending):
    verdicts = (("FAILED" if n in failing else "PASSED") for n in range(200))
    return "".join(f"a.py::test_{n} {verdict}\n" for n, verdict in enumerate(verdicts)) + ending


FIVE = verbose(range(5), "=== 5 failed, 195 passed in 1.0s ===\n")
TRACEBACK = 'Traceback (most recent call last):\n  File "x.py", line 1, in f\nMemoryError\n'
LINKER = "a.o: undefined reference to `tax'\ncollect2: error: ld returned 1 exit status\n"


@pytest.mark.parametrize(
    ("command", "code", "text"),
    [
        ("timeout 9 pytest", 124, verbose([0], "")),
        ("pytest", 139, verbose([], "")),
        ("pytest", 1, verbose([0], "a.py::test_200 ")),
        ("pytest", 1, verbose([199], "")),
        ("pytest", 1, verbose([0], TRACEBACK)),
        (
            "pytest",
            2,
            verbose([0], "!!! KeyboardInterrupt !!!\n=== 1 failed, 9 passed in 1s ===\n"),
        ),
        ("pytest -x", 1, verbose([0], "=== 1 failed in 1s ===\n")),
        ("pytest | tee log", 0, verbose([], "")),
        ("pytest | tee log", 0, verbose([0], "Killed\n")),
        ("pytest | tee log", 0, "=== 9 passed in 1s ===\n" + verbose([], "")),
        ("pytest | tail -n 200", 0, verbose([4], "=== 5 failed, 195 passed in 1s ===\n")),
        ("pytest || true", 0, chatter(300)),
        ("./check", 0, verbose([], "")),
        ("make test", 2, gcc_run(["tax"])),
        ("make test 2>&1 | tail -n 300", 0, chatter(300) + LINKER),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_run_that_did_not_reach_its_end_is_not_compared_and_leaves_the_baseline(
    command, code, text
):
    baseline = reply(FIVE, "pytest", 1).summary
    result = reply(text, command, code, earlier=baseline)
    assert ("last run" in result.text, result.summary) == (False, baseline)


def test_totals_show_that_a_run_behind_a_pipe_is_complete():
    baseline = reply(FIVE, "pytest | tee log").summary
    now = verbose([4], "=== 1 failed, 199 passed in 1s ===\n")
    assert "4 fixed, 0 new, 1 as before" in reply(now, "pytest | tee log", earlier=baseline).text


@pytest.mark.parametrize(
    ("command", "code"), [("make", 2), ("make | tail -n 300", 0), ("./build", 0)]
)
def test_errors_are_not_fixed_by_a_failure_to_link(command, code):
    baseline = reply(gcc_run(["tax", "rate"]), "make", 2).summary
    assert "fixed" not in reply(chatter(900) + LINKER, command, code, earlier=baseline).text


def test_errors_that_an_earlier_one_keeps_from_being_seen_are_not_fixed():
    baseline = reply(gcc_run(["tax", "rate"]), "make", 2).summary
    now = chatter(200) + "0.c:1:1: error: expected ';'\nmake: *** [0.o] Error 1\n"
    assert "fixed" not in reply(now, "make", 2, earlier=baseline).text


def lint(files):
    rows = "".join(
        f"  {n}:5  warning  '{name}' is unused  no-unused-vars\n" for n, name in enumerate("abcde")
    )
    text = "".join(f"/src/shop/the_module_of_{'xyz' * n}.ts\n{rows}\n" for n in range(files))
    return f"{text}✖ {5 * files} problems (0 errors, {5 * files} warnings)\n"


def test_warnings_that_no_longer_fail_a_gate_are_as_before():
    failing = reply(lint(20), "eslint --max-warnings 95", 1)
    passing = reply(lint(19), "eslint --max-warnings 95", earlier=failing.summary)
    assert "5 fixed, 0 new, 95 as before" in passing.text
    again = reply(lint(20), "eslint --max-warnings 95", 1, earlier=passing.summary)
    assert "0 fixed, 5 new, 95 as before" in again.text


def test_warnings_of_files_that_were_not_built_again_are_not_fixed():
    warnings = "".join(f"a.c:{n}:1: warning: unused variable\n" for n in range(900))
    baseline = reply(warnings, "make").summary
    assert "fixed" not in reply(chatter(900), "make", earlier=baseline).text
