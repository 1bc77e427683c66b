import json

import pytest
from digest_tools import ROOM, chatter, mapped, reply


def pods(count=400):
    def pod(n):
        state = {"waiting": {"reason": "CrashLoopBackOff"}} if n == 217 else {"running": {}}
        return {"metadata": {"name": f"web-{n}"}, "status": {"phase": "Running", "state": state}}

    return {"kind": "List", "items": [pod(n) for n in range(count)]}


def test_a_document_that_fits_is_whole():
    assert reply(text := json.dumps(pods(100)))[:3] == (text, "json", True)


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("where", ["value", "key"])
def test_the_odd_record_is_shown_with_its_name_and_its_lines(indent, where):
    document = pods()
    if where == "value":
        document["items"][217]["status"] = {"phase": "CrashLoopBackOff", "state": {"running": {}}}
    text = json.dumps(document, indent=indent)
    result = reply(text, "kubectl get pods -o json")
    assert result.kind == "json-map"
    rows = mapped(result.text, text)
    odd = next(row for row in rows if "CrashLoopBackOff" in row and "web-217" in row)
    assert "CrashLoopBackOff" in "".join(rows[odd])
    assert len(rows[odd]) < 9
    assert ".items: 400 items" in rows
    assert '.items[].metadata.name: 400 values, such as "web-0"' in rows


def test_numbers_are_as_they_were_written():
    text = '{"price": 1.10, "big": 1e999, "id": ' + "7" * 5000 + ', "pad": "' + "x" * 30_000 + '"}'
    rows = mapped(reply(text).text, text)
    assert {".price: 1.10", ".big: 1e999"} <= set(rows)


def test_an_object_of_records_is_described_once():
    text = json.dumps({f"package-{n}": {"version": "1", "files": [1, 2]} for n in range(900)})
    result = reply(text).text
    assert '.: 900 keys: "package-0", "package-1"' in result
    assert '.*.version: "1" ×900' in result


def test_text_around_a_document_is_kept():
    result = reply(f"warning: old server\n{json.dumps(pods(), indent=1)}\ndone in 3 s\n")
    assert result.kind == "json-map"
    assert "\n1 warning: old server\n" in result.text
    assert result.text.endswith(" done in 3 s")


@pytest.mark.parametrize("code", [0, 1])
def test_a_failure_inside_a_string(code):
    error = "src/cart.ts(3,9): error TS2304: Cannot find name 'total'."
    text = json.dumps({"exit_code": 2, "stdout": f"{chatter(500)}{error}\n{chatter(500)}"})
    result = reply(text, "run_build", code)
    assert result.kind == "failure"
    assert ".exit_code: 2" in result.text
    assert f"\n{error}\n" in result.text
    assert " lines of text omitted, in lines 1-1] ..." in result.text


def test_errors_in_documents_that_json_carries_are_no_failure():
    readme = "Usage\nValueError: is raised on bad input\n"
    text = json.dumps([{"name": f"p{n}", "description": readme} for n in range(900)])
    assert reply(text).kind == "json-map"


def test_the_one_error_of_a_linter_is_shown_with_its_file():
    warning = {"ruleId": "semi", "severity": 1, "message": "Missing semicolon."}
    files = [{"filePath": f"/src/m{n}.js", "messages": [warning] * 9} for n in range(40)]
    error = {"ruleId": "no-undef", "message": "'total' is not defined.", "severity": 2, "line": 7}
    files[21]["messages"] = [warning, error]
    result = reply(json.dumps(files), "eslint -f json .", 1).text
    assert len(result) <= ROOM
    assert f'[21].messages[1] ("/src/m21.js") = {json.dumps(error)}' in result


def go_events(panic):
    lines = [f"--- PASS: TestCart{n} (0.00s)" for n in range(300)]
    if panic:
        lines[150:150] = ["--- FAIL: TestTax (0.00s)", "panic: nil map", "\t/shop/tax.go:12 +0x1d"]
    lines.append("FAIL\tshop\t0.1s" if panic else "ok  \tshop\t0.1s")
    events = [event for line in lines for event in ({"Action": "run"}, {"Output": line + "\n"})]
    return "".join(json.dumps(event) + "\n" for event in events)


@pytest.mark.parametrize("code", [0, 1])
def test_a_panic_inside_json_lines(code):
    result = reply(go_events(panic=True), "go test -json ./...", code).text
    assert "... [150 lines of text omitted, in lines 2-300] ...\n--- FAIL: TestTax" in result
    assert "\npanic: nil map\n\t/shop/tax.go:12" in result


def test_passing_tests_inside_json_lines_are_noise():
    result = reply(go_events(panic=False), "go test -json ./...")
    assert result.kind == "noise"
    assert result.text.endswith("ok  \tshop\t0.1s")


def test_records_in_lines_are_whole_or_show_the_odd_one():
    rows = [json.dumps({"id": n, "state": "lost" if n == 900 else "paid"}) for n in range(2000)]
    assert reply("\n".join(rows[:300])).whole
    assert rows[900] in reply("\n".join(rows)).text


@pytest.mark.parametrize(
    "text", ["[1, 2" + ", 3" * 9000, "[" * 90_000 + "]" * 90_000], ids=["unclosed", "deep"]
)
def test_unreadable_json_is_cut(text):
    assert reply(text).kind == "cut"


def test_half_a_surrogate_pair_can_be_sent():
    text = json.dumps({"\ud800": "\ud800", "log": "error: \ud800\n" * 3000})
    assert b"error: " in reply(text, code=1).text.encode()
