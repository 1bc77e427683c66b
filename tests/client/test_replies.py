"""What the model gets for long output, from the command to the figures."""

import pytest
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
    (project / "file").write_bytes((text := run_with([])).encode())
    assert len(ctx.exec(CAT).text) < 1000
    assert ctx.exec(CAT, whole=True).text.startswith(text)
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


def run_with(failing, count=300):
    rows = (f"a.py::test_{n} {'FAILED' if n in failing else 'PASSED'}\n" for n in range(count))
    return "".join(rows) + f"=== {len(failing)} failed, 9 passed ===\n"


@pytest.mark.parametrize("between", [run_with([0])[:6000], "Segmentation fault\n"], ids=len)
def test_the_last_complete_run_stays_the_baseline(ctx, project, between):
    run = python("import sys; print(open('file').read()); sys.exit(int(open('code').read()))")
    texts = []
    for text, code in (run_with(range(5)), "1"), (between, "139"), (run_with([4]), "1"):
        (project / "file").write_text(text)
        (project / "code").write_text(code)
        texts.append(ctx.exec(run).text)
    assert "fixed" not in texts[1]
    assert "4 fixed, 0 new, 1 as before" in texts[2]


def test_a_short_complete_run_is_a_baseline_too(ctx, project):
    run = python("import sys; print(open('file').read()); sys.exit(1)")
    for text in run_with(range(5)), run_with([4], count=9), run_with([3, 4]):
        (project / "file").write_text(text)
        result = ctx.exec(run)
    assert "0 fixed, 1 new, 1 as before" in result.text


def test_a_run_that_timed_out_fixes_nothing(ctx, project):
    run = python(
        "import os, time; print(open('file').read(), flush=True);"
        "time.sleep(os.path.exists('hang') * 300); exit(1)"
    )
    (project / "file").write_text(run_with(range(5)))
    ctx.exec(run)
    (project / "file").write_text(run_with([0]))
    (project / "hang").touch()
    result = ctx.exec(run, timeout=2)
    assert (result.ending, "fixed" in result.text) == ("timed out", False)


def test_neither_doctor_nor_a_run_after_a_change_is_a_follow_up(home, ctx, project):
    for failing in [1, 2], [2]:
        (project / "file").write_text("ctxkeep doctor probe\n" + run_with(failing))
        ctx.exec(CAT)
    assert cli("doctor").returncode == 0
    assert [(each.replies, each.followed) for each in ctx.follow_ups()] == [(2, 0)]


def test_a_log_that_is_shown_in_full_is_masked(ctx):
    secret = "AAHx7Qm2Zp9Lk4Rv8Tn3Wb6Yc1Df5Gs0JeU"
    log = "".join(f"2031-05-01 10:00:00 INFO tick {n}\n" for n in range(200))
    result = ctx.digest(f"{log}POST https://example.org/bot7312345678:{secret}/getUpdates\n")
    assert result.text.startswith(
        f"{log}POST https://example.org/bot7312345678:[MASKED]/getUpdates"
    )
    assert (result.truncated, secret in ctx.read(result.ref, lines="-1").text) == (True, False)


def test_a_page_or_a_hit_says_that_its_marker_is_not_in_the_file(ctx):
    ref = ctx.index('connect(password="Zq7madeUp91x")\nclose()\n').ref
    context = tools.Context(ctx)
    assert "not in the original" in tools.call(context, "ctx_read", {"ref": ref}).text
    assert "not in the original" in tools.call(context, "ctx_search", {"query": "connect"}).text
    assert "original" not in tools.call(context, "ctx_read", {"ref": ref, "lines": "2"}).text
