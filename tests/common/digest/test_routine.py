"""Of output that succeeded, only what is known to be routine is left out."""

import re

import pytest
from digest_tools import WHOLE, numbered, reply
from hypothesis import assume, given, settings
from hypothesis import strategies as st

# Each is a few lines that a tool repeats.
ROUTINE = {
    "pytest": "tests/test_cart.py::test_total[{n}-a b] PASSED                   [ 12%]",
    "pytest -q": "tests/test_cart_{n}.py ....s..x.....                           [ 12%]",
    "xdist": "tests/a.py::test_{n} \n[gw1] [ 12%] PASSED tests/a.py::test_{n} ",
    "unittest": "test_{n} (shop.Cart.test_{n})\nAdds it up. ... ok",
    "jest": "  the cart {n}\n    when empty\n      ✓ throws an Error: nothing to pay ({n} ms)",
    "tape": "# the cart fails {n} times\nok {n} should be equal",
    "node": "# Subtest: a {n}\nok {n} - a\n  ---\n  duration_ms: 0.{n}\n  type: 'test'\n  ...",
    "go": "=== RUN   TestCart/{n}\n    --- PASS: TestCart/{n} (0.00s)",
    "cargo test": "test cart::adds_{n} ... ok",
    "gtest": "[ RUN      ] Cart.Adds{n}\n[       OK ] Cart.Adds{n} (0 ms)",
    "ctest": "    Start {n}: cart\n{n}/900 Test #{n}: cart ..........   Passed    0.01 sec",
    "cargo": "   Compiling thiserror-{n} v1.0.{n} (/src/crates/{n})",
    "make": "gcc -O2 -Werror -c -o cart{n}.o cart{n}.c",
    "cmake": "[ 12%] Building CXX object src/CMakeFiles/cart.dir/cart{n}.cpp.o",
    "pip": "Collecting a{n}>=1 (from b->-r r.txt (line 1))\n  Downloading a{n}-1.whl (12 kB)",
    "apt": "Unpacking liba{n}:amd64 (1.2-3) over (1.2-2) ...\nSetting up liba{n} (1.2-3) ...",
    "maven": "[INFO] Downloaded from central: https://example.org/a{n}.pom (12 kB at 40 kB/s)",
    "gcc": "a.c: In function ‘f{n}’:\na.c:{n}:9: warning: unused variable ‘x{n}’\n"
    "  {n} | int x;\n     |     ^",
}
NEWS = [
    "Checking host db{n}: replication lags by {n} s",
    "Removing build/report_{n}.txt",
    "Installing this package needs a restart of server {n}",
    "Downloading a{n}.zip (retry after error 503)",
    "Using the fallback for region {n}",
    "[{n}/900] db{n}: disk is 91% full",
    "ok  \tshop/p{n}\t0.1s\tcoverage: {n}.0% of statements",
    "ok: [web{n}] => port 80",
    "ok {n} needs a GPU # SKIP",
    "tests/a.py::test_{n} rate=0.{n} PASSED",
    "tests/a.py::test_{n} SKIPPED (no GPU)",
    "checking for lib{n}... no",
    "remote: see https://example.org/pull/{n}",
    "Epoch {n}: 100%|████| 50/50 [00:01<00:00, loss=0.{n}]",
    "BenchmarkCart/size={n}-8 \t  1000\t  {n}123 ns/op",
    "shop/m{n}.py      100     12    88%   {n}-40",
    "2031-05-01 10:00:00 DEBUG polled device {n}",
    "     indented remark {n}",
    "| cell {n} | cell |",
    "##[endgroup]",
    "error: item {n} was refused",
    "好" * 900,
    "QUJD" * 300,
]


def lines(form, count, start=0):
    return "".join(form.format(n=n) + "\n" for n in range(start, start + count))


@pytest.mark.parametrize("tool", ROUTINE)
@pytest.mark.parametrize("command", ["./run", "npm test", "cat run.log"])
def test_a_long_run_of_routine_is_a_few_lines_with_its_totals(tool, command):
    totals = "\n# tests 900\n# pass  900\n\nall done in 4 s\n"
    result = reply(f"starting\n{lines(ROUTINE[tool], 900)}{totals}", command)
    assert result.text.startswith("starting\n")
    assert result.text.endswith(totals[1:-1])
    assert re.search(r"\[\d{3,} lines like this]", result.text)
    assert result.text.count("\n") < 14


@pytest.mark.parametrize("form", NEWS, ids=lambda form: form[:20])
def test_other_lines_are_shown_among_routine_ones(form):
    news = lines(form, 12)
    text = lines(ROUTINE["pytest"], 2000) + news + lines(ROUTINE["cargo"], 2000) + "done\n"
    assert news in reply(text, "make check").text


BLOCKS = st.tuples(st.booleans(), st.integers(0, 99), st.sampled_from([1, 2, 5, 30]))


@settings(max_examples=300)
@given(
    st.lists(BLOCKS, min_size=4, max_size=30), st.sampled_from(["", "make", "cat x", "ls; make"])
)
def test_within_whole_chars_every_line_is_shown_or_routine(blocks, command):
    rows = []
    for is_routine, choice, count in blocks:
        forms = list(ROUTINE.values()) if is_routine else NEWS
        text = lines(forms[choice % len(forms)], count, len(rows))
        rows += [(row, is_routine) for row in text.splitlines()]
    text = "".join(row + "\n" for row, _ in rows)
    assume(len(text) <= WHOLE)
    shown, last = numbered(reply(text, command).text.removesuffix("\n"))
    assert last == len(rows)
    for number, (row, is_routine) in enumerate(rows, 1):
        assert shown.get(number, row if is_routine else None) == row


@pytest.mark.parametrize("code", [0, 1])
def test_a_diff_before_a_noisy_command_is_whole(code):
    diff = (
        "diff --git a/x b/x\n@@ -1,7 +1,7 @@\n" + " ✓ a line of the manual\n" * 6 + "-old\n+new\n"
    )
    result = reply(diff + lines(ROUTINE["pytest"], 900) + "done\n", "git diff && pytest -v", code)
    assert result.text.startswith(diff)
    assert len(result.text) < 500


def test_lines_that_were_picked_out_stay_although_they_are_routine():
    assert reply(lines(ROUTINE["pytest"], 200), "grep PASSED log").whole
    assert reply(lines(ROUTINE["make"], 200), "make -n").whole


def test_a_thread_with_a_pasted_failure_is_no_failure():
    log = lines("2031-05-01 10:00:00 DEBUG poll {n}", 150) + "FAILED a.py::test_a - assert 0\n"
    assert reply(f"It broke:\n{log}Try {'it again and ' * 90}.\n", "gh issue view 7").whole


def test_what_a_test_printed_comes_with_the_test():
    text = lines(ROUTINE["go"], 400) + "=== RUN   TestTax\n    tax_test.go:9: rate is 0.2\nPASS\n"
    assert "=== RUN   TestTax\n    tax_test.go:9: rate is 0.2\n" in reply(text, "go test -v").text


def test_a_few_warnings_of_one_sort_are_each_shown():
    warnings = lines(ROUTINE["gcc"], 8)
    assert warnings in reply(lines(ROUTINE["make"], 900) + warnings + "done\n", "make").text


def test_many_warnings_of_one_sort_are_counted_by_file():
    text = lines("src/m{n}.c:3:1: warning: unused variable 'x{n}'", 30) * 5 + "done\n"
    result = reply(text, "make").text
    assert "'x0' [150 lines like this]" in result
    assert "src/m29.c (5)" in result
