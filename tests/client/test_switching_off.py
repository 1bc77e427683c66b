"""The settings `enabled` and `verbatim_commands`, in the library. Each host's tests have more."""

import pytest
from harness import cli_json, python
from histories import build_log, extends, output, requests, step, text, turns, user

from ctxkeep import Client
from ctxkeep.common.commands.shell import matches

NOISE = python("for n in range(500): print(f'   Compiling crate{n} v1.0.{n}')")


@pytest.mark.parametrize(
    ("command", "is_match"),
    [
        ("terraform plan", True),
        ("cd infra && TF_LOG=1 timeout 60 terraform plan -out x | tee log", True),
        ("bash -c 'terraform plan'", True),
        ("terraform apply", False),
        ("echo terraform plan", False),
        ("", False),
    ],
)
def test_a_pattern_matches_a_command_or_one_of_its_programs(command, is_match):
    assert matches(command, ["terraform plan*"]) == is_match


def test_a_verbatim_command_acts_as_with_whole(ctx, project):
    assert ctx.exec(NOISE).truncated
    with Client(project, verbatim_commands=["*Compiling*"]) as verbatim:
        run = verbatim.exec(NOISE)
        assert run.text.count("Compiling") == 500
        assert not verbatim.digest(run.text, command="echo Compiling").truncated
        assert verbatim.digest(run.text, command="cargo build").truncated


def test_a_historys_verbatim_result_gets_no_digest_and_no_reference(ctx):
    log, plan = build_log("x"), {"command": "terraform plan"}
    history = [user("go"), *step("a", log, **plan), *step("b", log, **plan)]
    history += step("c", build_log("y"), command="make")
    sent = requests(ctx.conversation("c", verbatim_commands=["terraform *"]), history)[-1]
    assert sent[:-1] == history[:-1]
    assert len(sent[-1]["content"]) < 5000


@pytest.mark.parametrize("mode", ["release", "auto"])
def test_switched_off_a_conversation_changes_and_stores_nothing(ctx, mode):
    history = [*turns(6), user("go"), *step("a", build_log("ZEBRA7"))]
    chat = ctx.conversation("c", enabled=False, cache_hit_price=1, mode=mode)
    assert requests(chat, history)[-1] == history
    assert ctx.search("ZEBRA7", conversation=True) == ctx.sources() == cli_json("sessions") == []


def test_what_is_in_force_stays_and_can_be_fetched(ctx):
    history = [user("go"), *step("a", build_log("first")), *turns(6)[1:], user("next")]
    before = requests(ctx.conversation("c", cache_hit_price=1), history)[-1]
    assert "fact0x" not in text(before)
    new = [*step("b", build_log("second")), *step("c", output("fact5x")), *turns(9)[-8:]]
    off = ctx.conversation("c", cache_hit_price=1, enabled=False)
    after = off.prepare(history + new)
    assert extends(after, before)
    assert after[len(before) :] == new
    assert "fact0x" in off.release([4])


@pytest.mark.parametrize("enabled", [True, False])
def test_a_search_says_that_it_cannot_find_what_a_summary_has_replaced_since(project, enabled):
    with Client(project, enabled=enabled) as ctx:
        answer = ctx.conversation("c").call("ctx_search", {"query": "ZEBRA7"})
    assert ("switched off" in answer.text) != enabled
