import pytest
from digest_tools import ERROR, buried, chatter, fixture, numbered, reply, shorten

TOOLS = {
    "pytest": [
        ">       assert total([10, 20], 5) == 25\nE       assert 20 == 25",
        "E           json.decoder.JSONDecodeError: Expecting property name",
        "E       KeyError: 'pear'\n\ntest_shop.py:15: KeyError",
        "FAILED test_shop.py::test_config",
        "3 failed, 60 passed",
    ],
    "gcc": ["In function ‘f30’:\nshop.c:31:38: error: ‘missing_total’", "return missing_total; }"],
    "rustc": ["error[E0382]", "--> shop.rs:25:58", "value moved here", "s.clone()", "aborting due"],
    "tsc": ["shop.ts(1,14): error TS2322", "Cannot find module './cart'"],
    "tsc-zh": ["shop.ts(1,14): error TS2322", "找不到模块“./cart”"],
    "node": ["not ok 36 - adds tax", "shop.test.js:2:23", "+   total: 21", "# fail 1"],
    "javac": ["Shop.java:28: error: incompatible types", 'int n = "three";', "1 error"],
    "javac-zh": ["Shop.java:28: 错误: 不兼容的类型", 'int n = "three";', "1 个错误"],
    "pip": ['"<string>", line 3', "ModuleNotFoundError: No module named 'cart_build_tools'"],
}


@pytest.mark.parametrize("tool", TOOLS)
def test_shows_why_a_real_tool_failed(tool):
    output = fixture(tool)
    for text in output, buried(output):
        result = shorten(text)
        assert [part for part in TOOLS[tool] if part not in result] == []


@pytest.mark.parametrize(
    "line",
    [
        "--- FAIL: TestTotal (0.00s)",
        "thread 'main' panicked at src/main.rs:4:5:",
        "cart.o: undefined reference to `total'",
        "[ 40%] Building cart.o: error: no such target",
        "Failed!  - Failed: 1, Passed: 3, Skipped: 0",
        "1 warning and 1 error generated.",
        "cp: cannot stat 'cart.so': No such file or directory",
        "##[error]The manifest has no version",
        "#12 3.456 not ok 7 - total",
        "web-1  | E   assert 20 == 25",
        "编译失败：缺少分号",
        "CONFLICT (content): Merge conflict in cart.c",
        '{"level":"error","msg":"db down"}',
        "curl: (7) Failed to connect to db",
        "npm ERR! code ERESOLVE",
        "cart.py:3:1: F401 'os' imported but unused",
    ],
)
def test_finds_a_failure_in_the_middle(line):
    assert numbered(shorten(buried(line)))[0][401] == line


def test_finds_one_error_among_a_thousand_warnings_that_name_errors():
    warnings = [f"error.c:{n}:1: warning: unused 'error_{n}' [-Wno-error]" for n in range(1000)]
    result = shorten("\n".join([*warnings[:500], ERROR, *warnings[500:]]))
    assert ERROR in result
    assert result.count("warning") < 30


def test_finds_one_error_in_a_flood_of_lesser_complaints():
    noise = "".join(f"probe {n}: cannot open the optional cache\n" for n in range(20_000))
    assert ERROR in shorten(f"{noise}{ERROR}\n{noise}")


def test_keeps_the_first_error_and_the_summary_of_a_flood():
    errors = "".join(f"cart.c:{n}:1: error: unknown type 't{n}'\n" for n in range(200_000))
    result = shorten(f"{chatter(100)}{errors}200000 errors generated.\n")
    assert "cart.c:0:1: error" in result
    assert result.endswith("200000 errors generated.")


@pytest.mark.parametrize("between", ["", "trying once more\n"])
def test_repeats_are_counted(between):
    result = shorten(buried(f"ERROR: the database is not ready\n{between}" * 3000))
    assert result.count("ERROR: the database is not ready [occurs 3000 times]") == 1
    assert result.count("not ready") <= (20 if between else 1)


def test_prefers_the_step_that_failed():
    noise = "".join(f"error: optional {'abcdefgh'[n % 8] * n} is absent\n" for n in range(90))
    text = (
        f'{noise}The command "setup" exited with 0.\n{buried(ERROR)}'
        f'The command "make" exited with 2.\n{noise.replace("optional", "cached")}'
    )
    assert ERROR in shorten(text)


@pytest.mark.parametrize(
    "stamp",
    [
        "2031-05-01T10:00:00.1234567Z ",
        "build\tRun make\t2031-05-01T10:00:00.1234567Z ",
        "2031-05-01T10:00:00.123456Z 01O ",
        "[2031-05-01T10:00:00.123Z] ",
        "10:00:00 ",
    ],
)
def test_time_stamps_cost_nothing(stamp):
    text = buried(f"not ok 7 - total\n{ERROR}")
    stamped = "".join(stamp + line for line in text.splitlines(keepends=True))
    assert shorten(stamped) == shorten(text)


def test_a_time_on_a_few_lines_is_content():
    assert "10:00:00 ERROR disk full" in shorten(buried("10:00:00 ERROR disk full"))


@pytest.mark.parametrize("marker", ["##[endgroup]", "travis_fold:end:make", "[Pipeline] // stage"])
def test_a_control_marker_is_quoted_as_an_empty_line(marker):
    lines, _ = numbered(shorten(buried(f"{ERROR}\n{marker}\n{ERROR}!")))
    assert [lines[401], lines[402], lines[403]] == [ERROR, "", f"{ERROR}!"]


def test_names_every_failing_file_and_each_distinct_error_with_its_place():
    result = shorten(fixture("pytest-many"))
    assert "E       assert 7 == 6 [35 lines like this]" in result
    assert "E       KeyError: 'stock' [12 lines like this]" in result
    block = result[result.index("_ test_price_basket _") : result.index("shop.py:6: TypeError")]
    assert "shop.label(3)" in block
    assert "TypeError: can only concatenate" in block
    assert "[48 problems in 12 files: test_basket.py (4), " in result
    assert result.count(".py (4)") == 12


def test_a_pipe_that_hides_the_exit_status_does_not_hide_the_failure():
    text = fixture("pytest-many")
    assert reply(text, "pytest | tee log").text == shorten(text)


def test_a_finding_comes_with_its_own_heading():
    warnings = "".join(f"  {n}:1  warning  Missing semicolon  semi\n" for n in range(1, 400))
    error = "  77:5  error    'total' is not defined  no-undef"
    files = [f"/src/{name}.js\n{warnings}" for name in ("cart", "tax", "user")]
    files[1] += f"{error}\n{warnings.replace(':1 ', ':2 ')}"
    text = "\n".join(files) + "\n✖ 1597 problems (1 error, 1596 warnings)\n"
    stored, (lines, _) = text.split("\n"), numbered(shorten(text))
    assert error in lines.values()
    for number in (number for number, line in lines.items() if line.startswith("  ")):
        assert max(n for n in range(1, number) if stored[n - 1].startswith("/src/")) in lines


@pytest.mark.parametrize("failed", [True, False])
def test_findings_are_counted_by_rule_and_by_file(failed):
    rules = ["C0114: Missing docstring", "C0103: Bad name 'x{n}'", "W0611: Unused import m{n}"]
    rows = [f"shop/m{n // 50}.py:{n}:0: {rules[n % 3].format(n=n)}" for n in range(1641)]
    rows.insert(820, odd := "shop/m16.py:9:4: E0602: Undefined variable 'totl'")
    result = shorten("\n".join(rows), failed=failed)
    assert odd in result
    assert result.count(" [547 lines like this]") == 3
    assert "[1642 problems in 33 files: shop/m16.py (51), " in result


def test_too_many_files_are_counted_by_folder():
    rows = [f"part{n % 5}/module_number_{n}.c:1:1: error: no type" for n in range(900)]
    assert "[900 problems in 900 files: part0/* (180 in 180 files), " in shorten("\n".join(rows))


def test_a_message_above_its_place_is_a_finding():
    rows = [f"D10{n % 2} No docstring\n --> m{n}.py:1:1\n  |\n1 | x = 1\n  |\n" for n in range(150)]
    result = shorten("\n".join(rows))
    assert "D101 No docstring [75 lines like this]\n --> m1.py:1:1" in result
    assert "[150 problems in 150 files: " in result


@pytest.mark.parametrize(
    ("routine", "odd"),
    [
        ("Fusion automatique de m{n}.txt", "CONFLIT (contenu) : Conflit de fusion dans m7.txt"),
        (
            "a.c:{n}:5: предупреждение: неиспользуемая переменная «x{n}»\n  {n} | int x{n};",
            "a.c:7:9: ошибка: «total» не описан",
        ),
        ("項目 {n} を処理しました", "データベースに接続できません"),
    ],
    ids=["French", "Russian", "Japanese"],
)
def test_shows_the_line_that_is_unlike_the_rest(routine, odd):
    rows = [routine.format(n=n) for n in range(600)]
    assert odd in shorten("\n".join([*rows[:300], odd, *rows[300:]]))


@pytest.mark.parametrize("title", ["does not crash", "throws TypeError: on null", "Error: is kept"])
def test_titles_of_passing_tests_are_not_quoted(title):
    passing = "".join(f"# {title} {n}\nok {n} should be equal\n" for n in range(1, 150))
    result = shorten(f"{passing}# adds tax\nnot ok 150 should be 21\n{passing}# fail  1\n")
    assert "# adds tax\nnot ok 150" in result
    assert title not in result


def test_a_failed_test_comes_before_the_errors_that_tests_logged():
    names = [f"{a}{b}" for a in "abcdefghijk" for b in "lmnopqrstuv"]
    logged = "".join(
        f"ERROR proxy: the {name} pool gave up on its last request\n" for name in names
    )
    test = "--- FAIL: TestTotal (0.1s)\n    cart_test.go:9: got 20, want 21"
    assert test in shorten(f"{logged}{test}\n{logged}FAIL\n")


def test_each_of_a_few_failures_has_its_title_its_place_and_its_message():
    library = '  File "/usr/lib/python3/unittest/case.py", line 59, in run\n    method()\n' * 6
    text = "".join(
        f"FAIL: test_{n} (shop.Cart)\nTraceback (most recent call last):\n{library}"
        f'  File "cart.py", line {n}, in test_{n}\n    check({n})\n'
        f"{library}AssertionError: {n} != 1\n\n"
        for n in range(2, 11)
    )
    result = shorten(text)
    for n in range(2, 11):
        parts = f"FAIL: test_{n} ", f"in test_{n}\n    check({n})", f"AssertionError: {n} != 1"
        assert result.index(parts[0]) < result.index(parts[1]) < result.index(parts[2])


def test_a_gap_of_one_short_line_is_the_line():
    assert f"{ERROR}\nok 5\n{ERROR}!" in shorten(buried(f"{ERROR}\nok 5\n{ERROR}!"))
