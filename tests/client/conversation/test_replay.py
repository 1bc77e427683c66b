"""`ctxkeep replay`, run as a person runs it."""

import json

import pytest
from harness import cli
from histories import reply, turns, user

from ctxkeep.conversation import replay


def test_the_report_has_savings_a_chart_and_the_caveat_and_keeps_nothing(tmp_path, home):
    (saved := tmp_path / "chat.json").write_text(json.dumps({"messages": turns(30, lines=200)}))
    report = json.loads(cli("replay", saved, "--json", "--cache-hit-price", "0.1").stdout)
    assert report["requests"] == len(report["release"]["sizes"]) == 60
    assert report["bill_saved"] > 20
    assert report["release"]["largest"] < report["untouched"]["largest"] / 2
    shown = cli("replay", saved, "--cache-hit-price", "0.1").stdout
    assert f"{report['bill_saved']}% lower" in shown
    assert "###" in shown
    assert "neither task success" in shown
    assert not home.exists()


def test_the_bill_prices_a_repeated_start_as_cached():
    meter, first = replay.BillMeter(0.1), user("x" * 400)
    assert meter.send([first]) == (100, 100, False)
    assert meter.send([first, reply("y" * 40)]) == (110, 20, False)
    assert meter.send([user("z" * 40), reply("y" * 40)]) == (20, 20, True)


def test_one_message_a_line():
    assert replay.parse("\n".join(map(json.dumps, turns(1))) + "\n") == turns(1)


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "cannot read"), ("{", "not JSON"), ("[1]", "message 0"), ("[]", "no assistant")],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, content, cause):
    if content:
        (tmp_path / "chat.json").write_text(content)
    done = cli("replay", tmp_path / "chat.json")
    assert done.returncode
    assert "chat.json" in done.stderr
    assert cause in done.stderr
    assert "Traceback" not in done.stderr
