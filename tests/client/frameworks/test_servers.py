"""The adapters as a server uses them: many customers, several workers, and things that fail."""

import asyncio
import gc
import json
import os
import pickle
import re
import subprocess
import sys
import uuid
import weakref

import pytest
from framework_agents import FRAMEWORKS, Customer, rewrites, sent, work
from harness import ROOT, posix, until
from providers import Provider

from ctxkeep import AsyncClient, BadInput
from ctxkeep.frameworks.recent import Recent

every_framework = pytest.mark.parametrize("framework", FRAMEWORKS)
WORKER = """
import pickle, sys, types
from framework_agents import FRAMEWORKS
framework, url, options, messages = pickle.load(sys.stdin.buffer)
agent = FRAMEWORKS[framework](types.SimpleNamespace(url=url), "responses", "async", options)
agent.save(messages)
agent.ask("in between")
pickle.dump(agent.load(), sys.stdout.buffer)
"""


def offered(request):
    return [tool["name"] for tool in request["tools"]]


@every_framework
def test_a_new_worker_and_then_the_first_again_send_what_one_alone_would(
    home, start, tmp_path, framework
):
    def requests(store, is_shared):
        with Provider(signs=True) as provider:
            options = {"namespace": "n", "db_path": str(home / store), "cache_hit_price": 0.5}
            agent = start(framework, "responses", provider=provider, **options)
            agent.turn("build it", "log libzebra")
            work(agent, range(7))
            provider.steps = [[("run", {"name": "log libyak"})], "Done."]
            if is_shared:
                given = pickle.dumps((framework, provider.url, options, agent.load()))
                env = os.environ | {"PYTHONPATH": str(ROOT / "tests/support")}
                argv = [sys.executable, "-c", WORKER]
                done = subprocess.run(argv, input=given, capture_output=True, env=env)
                assert (done.returncode, b"ctxkeep failed" in done.stderr) == (0, False), (
                    done.stderr
                )
                agent.save(pickle.loads(done.stdout))
            else:
                agent.ask("in between")
            work(agent, range(7, 9))
            return list(map(sent, provider.requests))

    alone = requests("alone.db", False)
    assert "folded" in alone[-10]
    assert requests("shared.db", True) == alone


@every_framework
@pytest.mark.parametrize("owner", ["a namespace each, and one id", "an id each"])
def test_twenty_customers_at_once_never_see_each_others_text(
    start, provider, tmp_path, framework, owner
):
    refs = {}

    def decide(body):
        """Build; then search for everyone's word, and read the ref of someone else."""
        me = re.search(r"I am (\w+)", text := sent(body))[1]
        if ref := re.search(r"ref (\w{16})", text):
            refs[me] = ref[1]
        if "Look around" not in text:
            return "Done." if ref else [("run", {"name": f"log {me}"})]
        if "there is no ref" in text:
            return "Done."
        reads = [("ctx_read", {"ref": ref, "grep": "code"}) for ref in [*refs.values()]]
        search = {"query": "the code is", "limit": 10}
        return [("ctx_search", search), *reads, ("context_release", {"all": True})]

    shares_id = owner.startswith("a namespace")
    namespace = (lambda customer: f"{tmp_path}{customer.name}") if shares_id else None
    agent = start(framework, "responses", namespace=namespace, scope="all")
    provider.decide, names = decide, [f"customer{n:02}" for n in range(20)]

    async def serve(name, text):
        own = copies.setdefault(name, agent.for_one_customer())
        await own.ask_async(text, "c" if shares_id else name, Customer(name))

    async def everyone():
        await asyncio.gather(*(serve(name, f"I am {name}") for name in names))
        await asyncio.gather(*(serve(name, "Look around") for name in names))

    copies = {}
    agent.loop.run_until_complete(everyone())
    assert len(refs) == 20
    assert {len(set(re.findall(r"customer\d\d", sent(r)))) for r in provider.requests} == {1}
    answered = [text for text in map(sent, provider.requests) if "there is no ref" in text]
    assert [text.count("there is no ref") for text in answered] == [19] * 20
    assert all(
        re.search(r"«code» «?is»? customer|«the code is» customer", text) for text in answered
    )


@every_framework
def test_a_namespace_is_shared_by_its_conversations_and_can_be_erased(
    ctx, start, tmp_path, framework
):
    agent = start(framework, "responses", client=AsyncClient(namespace=str(tmp_path)))
    search = "ctx_search", {"query": "libzebranote"}
    agent.turn("build it", "log libzebra", id="monday")
    assert "«libzebranote»" in sent(agent.turn("look", search, id="tuesday")[-1])
    ctx.forget_namespace(str(tmp_path))
    assert "Nothing stored" in sent(agent.turn("look", search, id="wednesday")[-1])


@every_framework
def test_two_programs_with_the_same_ids_share_nothing(ctx, start, project, monkeypatch, framework):
    first, search = start(framework, "responses"), ("ctx_search", {"query": "libzebranote"})
    first.turn("I am Alice", "log libzebra")
    (project / "other").mkdir()
    monkeypatch.chdir(project / "other")
    *_, last = start(framework, "responses").turn("look", search, ("context_release", {"ids": [1]}))
    assert ("Nothing stored" in sent(last), "Alice" in sent(last)) == (True, False)
    assert "«libzebranote»" in sent(first.turn("look", search)[-1])
    assert ctx.forget_namespace(f"ctxkeep:{ctx.folder}:c").conversations == 1


@every_framework
def test_a_namespace_function_may_give_a_key_that_is_no_string(ctx, start, framework):
    key = uuid.uuid4()
    for given in key, key.int:
        agent = start(framework, "responses", namespace=lambda customer: customer.name)
        agent.turn("build it", "log libzebra", customer=given)
        assert ctx.search("libzebranote", namespace=str(given))


def test_a_shared_agents_tools_find_nothing_for_a_run_without_a_filter(start, monkeypatch):
    agent = start("agents", "responses")
    agent.turn("I am Alice", "log libzebra")
    monkeypatch.setattr(agent, "filter", lambda id: None)
    *_, last = agent.turn("I am Bob", ("ctx_search", {"query": "the code is"}), id="other")
    assert ("has no CtxkeepFilter" in sent(last), "libzebra" in sent(last)) == (True, False)


def test_an_agent_that_lacks_the_tools_gets_its_results_whole(start, warnings):
    agent = start("agents", "responses")
    agent.agent = agent.agent.clone(name="second", tools=agent.agent.tools[:1])
    assert "compiling unit2222.c" in sent(agent.turn("build it", "log libzebra")[-1])
    assert "'second' lacks the filter's tools" in warnings.pop().getMessage()


def test_geminis_client_in_langchain_has_nothing_to_say_of_our_tools(start, caplog):
    start("langchain", "gemini").turn("hello")
    assert "not supported in schema" not in caplog.text


@posix
@every_framework
def test_a_shell_is_offered_only_if_asked_for(start, framework, project):
    lookups = ["ctx_search", "ctx_read", "context_release"]
    (plain,) = start(framework, "responses").turn("hello")
    assert sorted(offered(plain)) == sorted(["run", *lookups])

    agent = start(framework, "responses", shell=True)
    command = "ctx_exec", {"command": "touch made; seq 1 30000"}
    *_, last = agent.turn("go", command, ("ctx_search", {"query": "23456"}))
    assert sorted(offered(last)) == sorted(["run", "ctx_exec", "ctx_job", *lookups])
    assert (project / "made").exists()
    assert "«23456»" in sent(last)


@every_framework
def test_with_a_broken_store_the_agent_goes_on_and_one_warning_is_logged(
    home, start, provider, warnings, framework
):
    home.mkdir()
    (home / "store.db").write_bytes(b"not a database" * 100)
    agent = start(framework, "responses")
    agent.turn("build it", "log libzebra", ("ctx_search", {"query": "libzebra"}))
    *_, last = agent.turn("go on", "text more")
    assert "compiling unit2222.c" in sent(last)
    assert rewrites(provider.requests) == 0
    assert "store.db" in warnings.pop().getMessage()


@every_framework
def test_a_namespace_function_that_fails_shares_nothing(start, warnings, framework):
    agent = start(framework, "responses", namespace=lambda customer: {}["a private cause"])
    *_, last = agent.turn("build it", "log libzebra", ("ctx_search", {"query": "libzebra"}))
    assert "compiling unit2222.c" in sent(last)
    assert "Error: KeyError" in sent(last)
    assert "private" not in sent(last)
    assert "a private cause" in warnings.pop().getMessage()


@every_framework
def test_bad_options_are_refused_at_once(ctx, start, framework):
    for options in [
        *({"budget": 1}, {"namespace": 7}, {"shell": "no"}, {"client": "x"}),
        {"client": ctx, "db_path": "other.db"},
    ]:
        with pytest.raises(BadInput, match=list(options)[-1]):
            start(framework, "responses", **options)


def test_with_a_history_that_the_server_keeps_each_item_is_sent_once(start, provider):
    from agents import RunConfig, Runner

    agent = start("agents", "responses", signs=False)
    provider.binds, answer, said = False, provider._responses, []

    def remembering(body, step):
        said.extend(body["input"])
        response = answer(body | {"input": said}, step)
        said.extend(response["output"])
        return response

    provider._responses = remembering
    provider.steps = [[("run", {"name": name})] for name in ("log libzebra", "text a")] + ["Done."]
    config = RunConfig(call_model_input_filter=agent.first, tracing_disabled=True)
    run = Runner.run(agent.agent, "go", run_config=config, auto_previous_response_id=True)
    agent.loop.run_until_complete(run)
    assert [len(request["input"]) for request in provider.requests] == [1, 1, 1]
    assert "cannot link libzebra" in json.dumps(said)
    assert len(json.dumps(said)) < 9000


def test_conversations_leave_memory_by_their_number_and_by_their_age(ctx):
    recent = Recent(most=2, seconds=1)
    used = [
        weakref.ref(recent.get(id, lambda: ctx.conversation("c"), lambda _: True)) for id in "abac"
    ]
    gc.collect()
    assert (used[0]() is used[2](), used[1]()) == (True, None)
    until(lambda: gc.collect() is not None and not any(chat() for chat in used))
