"""What the model gets for long output, from the command to the figures."""

from harness import cli, cli_json, everything_written, python

from ctxkeep import Client, tools

SOURCE = "".join(f"def step_{n}(value):\n    return value + {n}\n\n\n" for n in range(250))
CAT = python("import sys; sys.stdout.buffer.write(open('file', 'rb').read())")
LOG = "".join(f"2024-05-01 10:00:{n % 60:02} INFO request {n} served\n" for n in range(400))


def call(ctx, name, **arguments):
    return tools.call(tools.Context(ctx), name, arguments).text


def test_what_was_asked_for_comes_back_whole_and_unmasked(home, ctx, project):
    (project / "file").write_bytes((text := f'{SOURCE}DB_PASSWORD = "Zq7madeUp91"\n').encode())
    run = ctx.exec(CAT, title="cat settings.py")
    assert run.text == f"{text}[Shown whole; stored as ref {run.ref}]\n[exit code: 0]"
    assert not run.truncated
    assert ctx.read(run.ref, lines="-1").text == 'DB_PASSWORD = "[MASKED]"\n'
    assert b"Zq7madeUp91" not in everything_written(home)


def test_whole_skips_the_digest_up_to_whole_chars(ctx, project):
    (project / "file").write_bytes(LOG.encode())
    assert len(ctx.exec(CAT).text) < 1000
    assert ctx.exec(CAT, whole=True).text.startswith(LOG)
    with Client(whole_chars=6000) as small:
        assert small.exec(CAT, whole=True).truncated


def test_a_repeated_command_says_what_changed(ctx):
    def failures(*numbers):
        lines = [f"FAILED tests/test_a.py::test_{n} - assert 0" for n in numbers]
        passed = "".join(f"tests/test_b.py::test_{n} PASSED\n" for n in range(400))
        return ctx.digest(passed + "\n".join(lines), failed=True, command="pytest").text

    assert "last run" not in failures(1, 2, 3)
    assert failures(3, 4).startswith("[Since the last run: 2 fixed, 1 new, 1 as before]")


def test_stats_credit_what_a_host_would_show_and_count_follow_ups(ctx, project):
    (project / "file").write_bytes(LOG.encode() * 20)
    runs = [ctx.exec(CAT, title=title) for title in ("first", "second", "second", "third")]
    brought_back = len(ctx.read(runs[0].ref, lines=(1, 1)).text)
    stats = cli_json("stats")
    assert stats["net"] == sum(30_000 - len(run.text) for run in runs) - brought_back
    counts = {"replies": 4, "read": 1, "searched": 0, "rerun": 1, "followed": 2}
    assert stats["follow_ups"] == [{"kind": "noise", **counts}]
    assert "50%" in cli("stats").stdout


def test_digest_takes_a_pipe(ctx):
    done = cli("digest", "--failed", input=f"{LOG}error: no rule for target\n{LOG}")
    assert (done.returncode, "error: no rule for target" in done.stdout) == (0, True)
    assert ctx.sources()[0].ref in done.stdout
    assert cli("digest", input="short\n").stdout == "short\n"


def test_search_keeps_to_a_ref(ctx):
    refs = [
        ctx.digest(f"{LOG}the cache is {how}\n", command="status").ref for how in ("cold", "warm")
    ]
    for ref, how in zip(refs, ("cold", "warm"), strict=True):
        for query in "cache", "ache is", "the cache state":
            (hit,) = ctx.search(query, ref=ref)
            assert (hit.ref, how in hit.text) == (ref, True)
    assert "Nothing" in call(ctx, "ctx_search", query="cold", ref=refs[1])
    assert "no ref" in call(ctx, "ctx_search", query="cold", ref="nothing")


def test_output_does_not_crowd_out_a_document(ctx):
    guide = ctx.index("To deploy, first ask on the channel. " * 3 + "Then run the release job.").ref
    for word in ["alpha", "beta", "gamma", "delta"]:
        ctx.digest(f"{word} deploy release deploy release {word * 2}\n" * 300, tool=word)
    assert [hit.ref == guide for hit in ctx.search("deploy release")] == [False, False, True]


def test_a_web_page_is_stored_as_its_text_and_headings(ctx, project):
    (project / "page.html").write_text(
        "<html><head><style>p {color: red}</style><script>var hidden_thing</script></head><body>"
        "<h1>Guide</h1><p>Intro</p><h2>Setup</h2>"
        '<p>Set <a href="http://x/y">max_size</a> to 2 &lt; <b>3</b>*n.</p></body></html>'
    )
    (entry,) = cli_json("index", "page.html")
    assert ctx.read(entry["ref"]).text == "# Guide\n\nIntro\n\n## Setup\n\nSet max_size to 2 < 3*n."
    assert ctx.search("max_size")[0].title == "page.html > Guide > Setup"
