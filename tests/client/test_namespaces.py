"""A namespace owns text as a project does, and nothing widens it."""

import apsw
import pytest
from harness import change_store, cli, cli_json, everything_written, posix
from histories import build_log
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxkeep import BadInput, Client, NotFound, tools
from ctxkeep.workers.index.store import word_index

TURN = [{"role": "user", "content": "my pet is a wombat"}]


def test_nothing_outside_a_namespace_sees_its_text(home, project):
    with Client(namespace="ann", scope="all") as ann, Client(scope="all") as everywhere:
        document = ann.index("The wombat sleeps.", "pets").ref
        ann.index("The wombat sleeps.", "wombat alias")
        log = ann.digest(build_log(1) + "wombat", command="make").ref
        (chat := ann.conversation("c")).prepare(TURN)
        chat.prepare([{"role": "user", "content": "a summary"}])
        projects = everywhere.index("The wombat of the project.").ref

        assert {hit.ref for hit in everywhere.search("wombat", 9, conversation=True)} == {projects}
        assert [hit.ref for hit in everywhere.search("omba", 9)] == [projects]
        assert [source.ref for source in everywhere.sources()] == [projects]
        assert projects not in {hit.ref for hit in ann.search("wombat", 9, project=project)}
        assert len(ann.search("pet is a wombat", conversation="c")) == 3
        for client, ref in (everywhere, document), (everywhere, log), (ann, projects):
            for attempt in client.read, client.forget, lambda r, c=client: c.search("x", ref=r):
                with pytest.raises(NotFound):
                    attempt(ref)
        assert everywhere.read(document, namespace="ann").text == "The wombat sleeps."
        assert ann.search("wombat", namespace="bob") == ann.savings(namespace="bob") == []
        assert sum(saving.kept_out for saving in ann.savings()) > 0
    assert [hit["ref"] for hit in cli_json("search", "sleeps", "--all")] == []
    assert "sleeps" in cli("search", "sleeps", "--namespace", "ann").stdout


@settings(max_examples=20)
@given(st.text(st.characters()))
def test_any_string_is_a_namespace_of_its_own(ctx, project, name):
    names = [
        f"{project}{name}",
        f"{project}{name}\ud800",
        f"{project}{name}\ud801",
        ctx.project + "/",
    ]
    for number, each in enumerate(dict.fromkeys(names)):
        ctx.index(f"text number {number}", "title", namespace=each)
    found = [[hit.text for hit in ctx.search("text", namespace=each)] for each in names[:3]]
    assert found == [[f"text number {number}"] for number in range(3)]


def test_a_namespace_is_no_project_whatever_it_is_called(home, ctx):
    ctx.index("The project's wombat.")
    for name in ctx.project, "", ".":
        assert ctx.search("wombat", namespace=name) == []
    with pytest.raises(BadInput, match="namespace must be a string"):
        Client(namespace=7)


@posix
def test_commands_run_in_the_folder_and_their_jobs_are_the_namespaces(ctx, project):
    result = ctx.exec("pwd; seq 1 30000", namespace=(name := str(project)))
    assert ctx.read(result.ref, "1", namespace=name).text.strip() == str(project.resolve())
    job = ctx.start("sleep 100", namespace=name)
    for other in None, "bob":
        context = tools.Context(ctx, namespace=other)
        assert "no job" in tools.call(context, "ctx_job", {"ref": job.ref, "stop": True}).text
    assert ctx.job(job.ref, namespace=name).stop().job is None


@posix
def test_one_call_erases_a_namespace_whole(home, ctx):
    def fill(name, word):
        ctx.read(
            ctx.digest(build_log(1) + word, command="make", namespace=name).ref, namespace=name
        )
        ctx.start(f"echo {word}; sleep 100", namespace=name).wait(word)
        (chat := ctx.conversation("c", namespace=name)).prepare([{"role": "user", "content": word}])
        return chat

    chat, _ = fill("ann@example.com", "wombat"), fill("bob", "marmot")
    erased = ctx.forget_namespace("ann@example.com")
    assert (erased.sources, erased.conversations) == (3, 1)
    written = everything_written(home)
    assert [word in written for word in (b"wombat", b"ann@", b"marmot")] == [False, False, True]
    assert ctx.savings(namespace="ann@example.com") == []
    db = apsw.Connection(str(home / "store.db"), apsw.SQLITE_OPEN_READONLY)
    for table in "projects", "conversations", "items", "follow_ups":
        assert db.execute(f"SELECT count(*) FROM {table}").get == 1
    db.close()
    assert ctx.forget_namespace("ann@example.com").sources == 0
    assert (chat.prepare(TURN), chat.failure) == (TURN, None)


def test_pruning_everything_reaches_namespaces_and_frees_their_numbers(home, ctx):
    ctx.index("one", namespace="first")
    change_store(home, f"INSERT INTO projects VALUES ({word_index.LAST_PROJECT}, '/last')")
    ctx.index("the wombat", namespace="second")
    assert len(ctx.search("wombat", namespace="second")) == 1
    assert ctx.prune(older_than=0).sources == 0
    assert cli_json("prune", "--all", "--older-than", "0")["sources"] == 2
    db = apsw.Connection(str(home / "store.db"), apsw.SQLITE_OPEN_READONLY)
    assert db.execute("SELECT path FROM projects").get == "/last"
    db.close()
