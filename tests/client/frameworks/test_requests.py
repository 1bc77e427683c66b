"""What the model is sent, in each real framework and through each of its providers' clients.

The server refuses a request whose signed reasoning no longer holds, so every turn checks that too.
"""

import json
import re

import pytest
from framework_agents import FRAMEWORKS, PICTURE_BASE64, history, rewrites, sent, work

ALL = [(name, api) for name, kind in FRAMEWORKS.items() for api in kind.APIS]
every_client = pytest.mark.parametrize(("framework", "api"), ALL)
every_signer = pytest.mark.parametrize(("framework", "api"), [p for p in ALL if p[1] != "chat"])
SIGNATURE = re.compile(r"signature-\d+|c2lnbmF0dXJl")


@every_client
@pytest.mark.parametrize("how", ["sync", "async", "stream"])
def test_an_error_in_the_middle_of_a_log_reaches_the_model_and_the_rest_can_be_had(
    start, provider, framework, api, how
):
    agent = start(framework, api, how)
    *_, digested = agent.turn("build it", "log libzebra")
    assert "ERROR: cannot link libzebra" in sent(digested)
    assert len(sent(digested)) < 6000
    assert "compiling unit2222.c" in str(agent.load())

    ref = re.search(r"ref (\w{16})", sent(digested))[1]
    search, read = ("ctx_search", {"query": "unit2222"}), ("ctx_read", {"ref": ref, "lines": "99"})
    _, found, page, wrong = agent.turn("more", search, read, ("ctx_read", {"ref": "nothing"}))
    assert "«unit2222»" in sent(found)
    assert "unit98.c" in sent(page)
    assert "there is no ref" in sent(wrong)
    assert rewrites(provider.requests) == 0
    assert bool(SIGNATURE.search(sent(wrong))) == (api != "chat")


@every_client
def test_with_nothing_to_shorten_the_messages_are_those_sent_without_us(start, framework, api):
    def messages(**options):
        *_, last = start(framework, api, **options).turn("go", "picture", "fail x", "text y")
        return re.sub(r"c\d+c|[_-]\d+|pyd_ai_\w+|c2lnbmF0dXJl[\w=]+", "", sent(last))

    assert messages() == messages(plain=True)


@every_client
@pytest.mark.parametrize("how", ["async", "stream"])
def test_old_items_fold_and_come_back_and_the_saved_history_stays_whole(
    start, provider, framework, api, how
):
    agent = start(framework, api, how, cache_hit_price=0.5, screener_enabled=False)
    agent.turn("first", "fail early", "picture")
    work(agent, range(6))
    last = sent(provider.requests[-1])
    assert ["is fact0x" in last, "padded line 99 of 0" in last, "is fact5x" in last] == [
        False,
        False,
        True,
    ]
    assert "_folded" in last
    assert 0 < rewrites(provider.requests) < 12
    assert bool(SIGNATURE.search(last)) == (api != "chat")
    assert last.count(PICTURE_BASE64[:20]) == sent(provider.requests[2]).count(PICTURE_BASE64[:20])
    for mark in '"is_error": true', '"error"', "cache_control":
        assert (mark in last) == (mark in sent(provider.requests[2]))
    assert "folded" not in str(agent.load())

    number = int(re.search(r"#(\d+) run: text fact0x", last)[1])
    _, back = agent.turn("again", ("context_release", {"ids": [number]}))
    assert "is fact0x" in sent(back)


@every_signer
def test_reasoning_that_was_signed_over_another_conversations_edits_is_left_out(
    start, framework, api
):
    agent = start(framework, api)
    agent.turn("build it", "log libzebra", "text after")
    elsewhere = start(framework, api, saved=agent.saved, namespace=str(id(agent)))
    first, second = elsewhere.turn("go on", "text more")
    assert not SIGNATURE.search(sent(first))
    assert len(sent(first)) < 12_000
    assert SIGNATURE.search(sent(second))


@every_signer
def test_reasoning_that_must_go_in_mid_turn_is_followed_by_a_new_turn(
    start, provider, framework, api, tmp_path
):
    namespaces = iter(["one"] * 3 + ["two"] * 9)  # as if the store were replaced in mid-turn
    agent = start(framework, api, namespace=lambda _: f"{tmp_path}{next(namespaces)}")
    *_, before, moved, after = agent.turn("go", "log libzebra", "text a", "text b", "text c")
    assert [bool(SIGNATURE.search(sent(r))) for r in (before, moved, after)] == [True, False, True]
    assert "Go on with the task." in json.dumps(history(moved)[-1])


@pytest.mark.parametrize("framework", ["langchain", "pydantic"])
def test_a_run_with_no_id_is_a_conversation_of_its_own(start, framework):
    agent, search = start(framework, "anthropic"), ("ctx_search", {"query": "libzebranote"})
    *_, found = agent.turn("build it", "log libzebra", search, id=None)
    assert "«libzebranote»" in sent(found)
    *_, continued = agent.turn("and again", "text more", id=None)  # with the first run's messages
    assert "cannot link libzebra" in sent(continued)

    agent.messages, agent.saved = [], agent.new_store()
    *_, missed = agent.turn("build it", search, id=None)
    assert "Nothing stored" in sent(missed)


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_the_providers_count_of_tokens_is_held_against_the_budget(start, provider, framework):
    def last_request(id, counted):
        provider.input_tokens = counted
        agent = start(framework, "chat", context_budget=30_000, cache_hit_price=0, namespace=id)
        return sent(agent.turn("go", *(f"text fact{n}x" for n in range(8)))[-1])

    assert "folded" not in last_request(f"{provider.url} few", 0)
    assert "folded" in last_request(f"{provider.url} many", 31_000)


def test_an_image_that_the_budget_folded_comes_back(start, provider):
    for framework, api in (
        ("langchain", "anthropic"),
        ("pydantic", "anthropic"),
        ("agents", "responses"),
    ):
        agent = start(
            framework, api, signs=False, context_budget=2500, namespace=provider.url + framework
        )
        agent.turn("look", "picture")
        *_, folded = agent.turn("go on", "text a", "text b", "text c")
        assert PICTURE_BASE64 not in sent(folded)
        _, back = agent.turn("again", ("context_release", {"ids": [2]}))
        assert PICTURE_BASE64 in sent(back)
