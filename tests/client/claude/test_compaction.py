"""Compaction in the real Claude Code. Each test asserts on what the model is sent."""

import json
import re
import sys

import pytest
from claude_host import bash
from harness import until
from long_job import INSTRUCTION, assert_found, first_step, lookups, shrinkings, work
from scripted_model import SUMMARY, blocks, call, extends, results, say, sent, tokens

ALLOW = ["--allowedTools", "Bash,Agent,Edit,Read,Skill,Write"]
RESUME = [*ALLOW, "-c"]
STUB = re.compile(r"\[#(\d+) Bash: sh lease\.sh \| folded, see context_release.*\]")
SEARCHABLE = "What the summary replaced is not lost."


@pytest.fixture
def host(host):
    host.use_a_small_window()
    return host


def begin(host, steps=3, options=ALLOW):
    return host.turn(
        first_step(host, bash), *work(bash, steps), prompt=INSTRUCTION, options=options
    )


def compact(host, instructions="", options=()):
    """Returns the lines that the plugin showed the user."""
    streaming = "--output-format", "stream-json", "--verbose"
    done = host.run("claude", "-p", f"/compact {instructions}", "-c", *streaming, *options)
    assert done.returncode == 0, done.stderr
    rows = map(json.loads, done.stdout.splitlines())
    return [row["text"] for row in rows if row.get("subtype") == "ui_log"]


def assert_paired(request):
    calls = [use["id"] for use in blocks(request, "tool_use")]
    assert sorted(calls) == sorted(
        result["tool_use_id"] for result in blocks(request, "tool_result")
    )
    assert "result missing" not in sent(request)


def test_a_long_job_is_compacted_by_stubs_and_outlives_a_resume_a_fork_and_an_uninstall(host):
    (skill := host.work / ".claude/skills/tidy").mkdir(parents=True)
    (skill / "SKILL.md").write_text("---\nname: tidy\ndescription: Tidies\n---\nSort by MARMOT.\n")
    (host.work / "notes.txt").write_text("The notes mention WOMBAT.\n")
    source = "".join(f"price_{n} = total({n})\n" for n in range(400))
    path = str(host.work / "cart.py")
    write = [
        say("I write the cart. " * 30),
        call("Write", file_path=path, content=source),
        bash("echo beside"),
    ]
    steps = first_step(host, bash), call("Skill", skill="tidy"), write, *work(bash, 20)
    requests = host.turn(*steps, prompt=f"{INSTRUCTION} See @notes.txt", options=ALLOW)

    compacted, last = shrinkings(requests), requests[-1]
    assert (len(compacted) >= 3, host.model.summaries) == (True, [])
    for request in compacted:
        assert blocks(request, "thinking") == []
        # The host may put a reminder of its own after our note.
        assert "Go on with the task." in json.dumps(request["messages"][-2:])
        assert all("has a line, 170" in text for text in results(request)[-10:])
        assert_paired(request)
    assert sum(not extends(*pair) for pair in zip(requests[1:], requests, strict=False)) == len(
        compacted
    )
    assert len(blocks(last, "tool_use")) == 4 + 20 * 5
    assert all(words in sent(last) for words in (INSTRUCTION, "MARMOT", "WOMBAT", "beside"))
    assert STUB.fullmatch(results(last)[0])
    assert list(blocks(last, "tool_use")[2]["input"]) == ["_folded"]

    edit = call("Edit", file_path=path, old_string="price_7 = total(7)", new_string="price_7 = 0")
    resumed, *_, found = host.turn(edit, *lookups(), options=RESUME)
    assert results(resumed) == results(last)
    assert "price_7 = 0" in (host.work / "cart.py").read_text()
    assert_found(found, instruction_left=False)

    *_, forked = host.turn(*work(bash, 7), *lookups(), options=[*RESUME, "--fork-session"])
    assert_found(forked, instruction_left=False)
    numbers = re.findall(r"\[#(\d+) Bash", sent(forked))
    assert (len(set(numbers)), host.model.summaries) == (len(numbers), [])

    host.ctxkeep("claude", "uninstall")
    (request,) = host.turn(options=RESUME)
    assert results(request)[0] == results(last)[0]
    assert_paired(request)


@pytest.mark.parametrize("instructions", ["", "briefly"], ids=["stubs", "summary"])
def test_a_fork_in_a_work_tree_keeps_its_text_its_numbers_and_its_refs(host, instructions):
    host.run("git", "-c", "user.name=a", "-c", "user.email=a@b", "commit", "--allow-empty", "-mx")
    begin(host, 4)
    built = host.turn(bash("seq -f 'Compiling crate%g v1.0' 900"), options=RESUME)[-1]
    ref = re.search(r"stored as ref (\w+)", sent(built))[1]
    compact(host, instructions)
    (transcript,) = host.home.glob(".claude/projects/*/*.jsonl")
    host.run("git", "worktree", "add", tree := host.work.parent / "tree", check=True)
    host.work, fork = tree, [*ALLOW, "--resume", transcript.stem, "--fork-session"]
    asks = [
        call("ctx_read", ref=ref, lines="432"),
        call("context_release", ids=[2]),
        call("ctx_search", query="QUOKKA-7"),
    ]
    read, released, found = results(host.turn(*asks, options=fork)[-1])[-3:]
    assert "crate432" in read
    assert all("#2 Bash: sh lease.sh" in text and "QUOKKA-7" in text for text in (released, found))
    assert "MASKED" not in released


def test_the_line_for_a_summary_counts_the_whole_request(host):
    begin(host)
    (line,) = compact(host, "briefly")
    after = int(re.search(r"about ([\d,]+)", line)[1].replace(",", ""))
    assert after == pytest.approx(tokens(host.turn(options=RESUME)[0]), rel=0.4)


def test_a_prompt_of_mid_turn_outlives_stubs_and_a_summary(host):
    def interject(request):
        claude.type("Also spare the OKAPI table.")
        queued = host.home / ".claude/projects"
        until(lambda: any("OKAPI" in file.read_text() for file in queued.rglob("*.jsonl")))
        return bash("true")

    host.model.steps.extend([first_step(host, bash), interject, *work(bash, 9)])
    with host.running(*ALLOW) as claude:
        claude.type(INSTRUCTION)
        claude.end_of_turn()
    (compacted,) = shrinkings(host.model.requests)
    assert ("OKAPI" in sent(compacted), host.model.summaries) == (True, [])

    (line,) = compact(host, "Be brief.")
    assert re.search(
        r"Summarised, because you gave instructions: [\d,]+ → about [\d,]+ tokens", line
    )
    first, *_, last = host.turn(call("ctx_search", query="OKAPI"), *lookups(), options=RESUME)
    (summary,) = [message for message in first["messages"] if SUMMARY in str(message)]
    assert (SEARCHABLE in str(summary), "OKAPI" in sent(first)) == (True, False)
    assert re.match(r"\[1\] #\d+ user .*\nAlso spare the «OKAPI» table", results(last)[-5])
    assert_found(last)

    *_, other = host.turn(call("ctx_search", query="OKAPI"))
    assert results(other) == ["Nothing stored in this project matches."]
    assert "OKAPI table" in host.ctxkeep("search", "OKAPI").stdout


def test_a_subagent_is_compacted_finds_its_parents_text_and_outlives_the_bridge(host):
    def kill_the_bridge(request):
        (bridge,) = host.processes("ctxkeep.claude.bridge")
        bridge.kill()
        return bash("true")

    begin(host)
    (line,) = compact(host)
    assert re.search(
        r"Folded older output in place of a summary: [\d,]+ → about [\d,]+ tokens", line
    )
    delegate = call("Agent", description="Look", prompt="Look around.", run_in_background=False)
    search = call("ctx_search", query="QUOKKA-7")
    steps = delegate, search, kill_the_bridge, *work(bash, 10), say("Seen."), *lookups()
    requests = host.turn(*steps, options=RESUME)
    own = [request for request in requests if INSTRUCTION not in sent(request)]
    assert "sh lease.sh" in results(own[1])[0]
    assert (len(shrinkings(own)), host.model.summaries) == (1, [])
    numbers = [set(re.findall(r"\[#(\d+) Bash", sent(last))) for last in (own[-1], requests[-1])]
    assert (all(numbers), numbers[0] & numbers[1]) == (True, set())
    assert_found(requests[-1], instruction_left=False)
    until(lambda: not host.processes("ctxkeep.claude.bridge"))


def test_a_subagent_without_our_tools_gets_a_summary(host):
    agents = {"plain": {"description": "Plain", "prompt": "Work.", "tools": ["Bash"]}}
    delegate = call(
        "Agent", description="Look", prompt="Look.", subagent_type="plain", run_in_background=False
    )
    requests = host.turn(
        delegate, *work(bash, 11), say("Seen."), options=[*ALLOW, "--agents", json.dumps(agents)]
    )
    assert host.model.summaries
    assert "context_release" not in "".join(map(sent, requests))


def test_the_host_summarises_when_stubs_free_too_little(host):
    begin(host, steps=0)
    for n in range(9):  # a user's words never fold
        host.turn(prompt=f"Essay {n}: " + "words upon words " * 1500, options=RESUME)
    assert len(host.model.summaries) == 1
    *_, last = host.turn(*lookups(), options=RESUME)
    assert sent(last).count(SEARCHABLE) == 1
    assert_found(last)


@pytest.mark.parametrize("source", ["settings", "plugin"])
def test_the_users_hooks_are_not_skipped(host, source):
    hooks = {"PreCompact": [{"hooks": [{"type": "command", "command": "touch ~/hooked"}]}]}
    if source == "settings":
        host.configure(hooks=hooks)
    else:
        listed = {"name": "m", "owner": {"name": "m"}, "plugins": [{"name": "p", "source": "./p"}]}
        files = {
            ".claude-plugin/marketplace.json": listed,
            "p/.claude-plugin/plugin.json": {"name": "p"},
            "p/hooks/hooks.json": {"hooks": hooks},
        }
        for name, document in files.items():
            (path := host.home / "m" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(document))
        host.run("claude", "plugin", "marketplace", "add", host.home / "m", check=True)
        host.run("claude", "plugin", "install", "p@m", check=True)
    begin(host)
    (line,) = compact(host)
    assert ("PreCompact hooks" in line, (host.home / "hooked").exists()) == (True, True)


@pytest.mark.parametrize("broken", ["python", "store"])
def test_after_a_failure_of_ours_the_host_summarises_and_nothing_is_lost(bare_host, broken):
    host, python = bare_host, bare_host.home / "python"
    python.write_text(working := f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    python.chmod(0o700)
    host.env |= {"CTXKEEP_PYTHON_PATH": str(python)}
    host.ctxkeep("claude", "install")
    begin(host)
    if broken == "python":
        python.write_text("#!/bin/sh\nexit 3\n")
    else:
        (host.home / "broken.db").write_text("This is no database. " * 100)
        host.env["CTXKEEP_DB_PATH"] = str(host.home / "broken.db")
    (line,) = compact(host)
    assert ("Summarised" in line, len(host.model.summaries)) == (True, 1)

    host.ctxkeep("down")
    host.env.pop("CTXKEEP_DB_PATH", None)
    python.write_text(working)
    assert_found(host.turn(*lookups(), options=RESUME)[-1])


def test_without_the_transcript_a_masked_copy_comes_back_and_says_so(host):
    begin(host)
    compact(host)
    host.turn(options=[*RESUME, "--fork-session"])
    parent, _ = sorted(
        host.home.glob(".claude/projects/*/*.jsonl"), key=lambda file: file.stat().st_mtime
    )
    parent.unlink()

    def release(request):
        return call("context_release", ids=[int(STUB.fullmatch(results(request)[0])[1])])

    released = results(host.turn(release, options=RESUME)[-1])[-1]
    assert "QUOKKA-7.\ntoken=[MASKED]" in released
    assert "never write it to a file" in released


def test_a_session_that_is_not_saved_is_compacted_too(host):
    steps = first_step(host, bash), *work(bash, 14), *lookups()
    requests = host.turn(*steps, prompt=INSTRUCTION, options=[*ALLOW, "--no-session-persistence"])
    assert (len(shrinkings(requests)), host.model.summaries) == (2, [])
    assert_paired(requests[-1])
    assert "The lease is held by QUOKKA-7." in "".join(results(requests[-1])[-2:])


def test_a_full_window_is_compacted_once_and_a_large_release_arrives_whole(host):
    def overfull(request):
        host.model.usage["input_tokens"] = 69_000
        return say("Done.")

    host.turn(*work(bash, 6), overfull, options=ALLOW)
    (line,) = compact(host)
    first, last = host.turn(call("context_release", all=True), options=RESUME)[:2]
    assert ("Folded" in line, host.model.summaries, "folded" in sent(first)) == (True, [], True)
    assert results(last)[-1].startswith("Fenced text")
    assert results(last)[-1].count("has a line, 100") >= 8
