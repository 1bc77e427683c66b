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
