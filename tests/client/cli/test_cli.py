import json
import os
import re
import shutil
import signal
import subprocess
import sys
import urllib.request

import apsw
import pytest
from harness import cli, cli_json, need, posix, processes, python, until
from prometheus_client.parser import text_string_to_metric_families

pytestmark = pytest.mark.usefixtures("project")
NUMBERS = python("for n in range(1, 5001): print(f'row{n}')")


@posix
@pytest.mark.parametrize(
    ("arguments", "status", "ending"),
    [
        (["echo hi; exit 3"], 3, "hi\n[exit code: 3]\n"),
        (["--", "echo", "$HOME", "--json"], 0, "$HOME --json\n[exit code: 0]\n"),
        (["--timeout", "0.2", "sleep 300"], 124, "was killed]\n"),
        (["kill -TERM $$"], 143, "SIGTERM]\n"),
        (["--", "no such program"], 127, "No such file or directory]\n"),
        (["--timeout", "0", "true"], 125, ""),
    ],
)
def test_exec_exits_with_the_commands_status(arguments, status, ending):
    done = cli("exec", *arguments)
    assert done.returncode == status
    assert done.stdout.endswith(ending)


def test_the_omitted_middle_can_be_looked_up():
    run = json.loads(cli("exec", "--json", "--", *NUMBERS).stdout)
    assert "row2500" not in run["text"]
    assert f"(ref {run['ref']}, line 24" in cli("search", "row2500").stdout
    assert (
        cli("read", run["ref"], "--lines", "2500").stdout == "row2500\n[lines 2500-2500 of 5000]\n"
    )
    assert "for more, add --offset " in cli("read", run["ref"]).stdout
    assert "see ctxkeep read or ctxkeep search.]" in run["text"]
    assert cli("read", run["ref"], "--digest").stdout == run["text"] + "\n"
    assert cli("read", run["ref"], "--whole").stdout.split() == [f"row{n}" for n in range(1, 5001)]
    assert [source["ref"] for source in cli_json("list")] == [run["ref"]]


def test_stats_are_net_of_what_came_back(ctx):
    run = ctx.exec(NUMBERS, title="cd app && CI=1 /usr/bin/git log -p")
    back = len(ctx.read(run.ref, lines=(1, 100)).text)
    net = 30_000 - len(run.text) - back
    stats = cli_json("stats")
    assert (stats["net"], stats["brought_back"], stats["by_command"]) == (
        net,
        back,
        {"git log": net},
    )
    assert "█" in cli("stats").stdout


ENGLISH = "# Café\n\nThe “naïve” parser fails on the second line.\n"
CHINESE = "# 安装\n\n校验用户身份失败，请检查数据库连接。\n"


def test_files_are_read_as_people_save_them(ctx, project):
    saved = {
        f"{encoding}-{n}.md": (text, text.replace("\n", "\r\n").encode(encoding))
        for n, text in enumerate([ENGLISH, CHINESE, "ok\n", "中文\n", "\x1b[1mlog\x1b[0m\n"])
        for encoding in ["utf-8", "utf-8-sig", "utf-16", *(["gbk"] if n in (1, 3) else [])]
    }
    for name, (_, data) in saved.items():
        (project / name).write_bytes(data)
    named = re.findall(r"ctxkeep: \W*([\w-]+)-\d", cli("index", ".").stderr)
    assert named == ["gbk"] * 2 + ["utf-16"] * 5
    read = {entry["title"]: ctx.read(entry["ref"]).text for entry in cli_json("index", ".")}
    assert read == {
        name: text.replace("\x1b[1m", "").replace("\x1b[0m", "")
        for name, (text, _) in saved.items()
    }


@pytest.mark.parametrize(("encoding", "text"), [("cp1252", ENGLISH), ("cp1251", "Ошибка сборки\n")])
def test_a_single_byte_code_page_has_to_be_named(ctx, project, encoding, text):
    (project / "notes.md").write_bytes(text.encode(encoding))
    assert "--encoding" in cli("index", "notes.md").stderr
    assert ctx.read(cli_json("index", "notes.md", "--encoding", encoding)[0]["ref"]).text == text
    assert "no encoding" in cli("index", "notes.md", "--encoding", "zip").stderr


def test_utf_16_with_no_mark_needs_its_byte_order(ctx, project):
    (project / "notes.md").write_bytes(ENGLISH.encode("utf-16-le"))
    for wrong, hint in ("utf-16", "try utf-16-le"), ("cp1252", "another encoding"):
        done = cli("index", "notes.md", "--encoding", wrong)
        assert (done.returncode, hint in done.stderr, ctx.sources()) == (1, True, [])
    (entry,) = cli_json("index", "notes.md", "--encoding", "utf-16-le")
    assert ctx.read(entry["ref"]).text == ENGLISH


def test_a_miss_in_some_lines_is_not_called_a_miss_in_all(ctx):
    ref = ctx.index("one\ntwo\nthree\n").ref
    assert "in that part" in cli("read", ref, "--lines", "1-2", "--grep", "three").stdout
    assert "in 3 lines" in cli("read", ref, "--grep", "four").stdout


def test_a_text_is_reported_as_erased_only_once(ctx):
    ref = ctx.index("one").ref
    assert cli("forget", ref).stdout.startswith("Erased 1 text")
    assert cli("forget", ref).stdout == "That text was already erased.\n"
    assert ctx.forget(ref).chars == 0


def test_a_timeout_does_not_advise_what_the_command_line_lacks():
    done = cli("exec", "--timeout", "0.2", "--", sys.executable, "-c", "while 1: pass")
    assert done.stdout.splitlines()[-2] == "[For more time, raise the timeout.]"


def test_a_folder_is_indexed_without_its_binaries_and_hidden_files(ctx, project):
    files = {
        "a/README.md": b"first",
        "b/README.md": b"second",
        "b/tool.py": b"# a comment\nthird = 3",
        "b/logo.png": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)),
        "b/.env": b"hidden",
        "node_modules/x.js": b"installed",
    }
    for name, data in files.items():
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_bytes(data)
    for _ in range(2):
        done = cli("index", ".")
    assert done.returncode == 0
    assert "logo.png: a binary file" in done.stderr
    assert sorted(source.title for source in ctx.sources()) == list(files)[:3]
    assert ctx.search("third")[0].title == "b/tool.py"


def test_ignored_files_are_passed_over_unless_named(ctx, project):
    need(shutil.which("git"), "git")
    subprocess.run(["git", "init", "-q"], check=True)
    files = {
        ".gitignore": "\ufeff*.env\r\ndist/\r\n[\r\n/app/local.md\r\n",
        ".git/info/exclude": "scratch*",
        "app/.gitignore": "!example.env",
    } | dict.fromkeys(
        ["prod.env", "dist/a.js", "app/local.md", "app/scratch.md", "app/example.env"], "text"
    )
    for name, text in files.items():
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_bytes(text.encode())
    for named, titles in (
        (["."], ["app/example.env"]),
        (["app"], ["app/example.env"]),
        (["prod.env", "dist"], ["prod.env", "dist/a.js"]),
    ):
        assert [entry["title"] for entry in cli_json("index", *named)] == titles


def test_indexing_a_folder_again_removes_its_deleted_files_and_nothing_else(ctx, project):
    for name in "docs/gone.md", "docs/stays.md", "other/gone.md":
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_text(f"about {name}")
    cli("index", ".")
    ctx.index("never a file", title="mine", origin=str(project / "docs/virtual.md"))
    for name in "docs/gone.md", "other/gone.md":
        (project / name).unlink()
    assert "removed docs/gone.md" in cli("index", "docs").stderr
    assert sorted(s.title for s in ctx.sources()) == ["docs/stays.md", "mine", "other/gone.md"]


def test_a_foreign_database_is_named_as_that_whatever_its_path_says(tmp_path):
    (store := tmp_path / "fullstack/locked.db").parent.mkdir()
    apsw.Connection(str(store)).execute("CREATE TABLE theirs (x)")
    env = os.environ | {"CTXKEEP_DB_PATH": str(store)}
    (check,) = [c for c in cli_json("doctor", env=env)["checks"] if c["name"] == "store"]
    cli("down", env=env)
    assert check["remedy"] == "Set dbPath to a file of ctxkeep's own."


def test_one_damaged_line_spoils_no_other(ctx, project):
    (project / "app.log").write_bytes(CHINESE.encode() + b"raw \xff\n")
    assert ctx.read(cli_json("index", "app.log")[0]["ref"]).text == f"{CHINESE}raw �\n"


def test_an_emptied_file_is_no_longer_found(project):
    for text, hits in ("a -> b", 1), ("", 0):
        (project / "notes.md").write_text(text)
        cli("index", "notes.md")
        assert len(cli_json("search", "->")) == hits


def test_a_hit_says_when_its_file_has_changed_or_gone(ctx, project):
    for name in "same", "touched", "edited", "deleted":
        (project / name).write_text(f"The {name} ledger rounds half to even.")
    cli("index", ".")
    os.utime(project / "touched", (1, 2e9))
    (project / "edited").write_text("The edited ledger rounds half to odd!.")
    (project / "deleted").unlink()
    assert {hit.title for hit in ctx.search("ledger", 9) if hit.changed} == {"edited", "deleted"}
    assert "the file has changed since" in cli("search", "edited").stdout
    cli("index", ".")
    assert not any(hit.changed for hit in ctx.search("ledger", 9))


def test_list_names_the_project_when_it_shows_all(home, ctx, tmp_path):
    (other := tmp_path / "billing").mkdir()
    ctx.index("text", title="rules", project=other)
    assert re.search(r"billing +rules", cli("list", "--all").stdout)


def test_list_fits_80_columns_and_files_do_not_bury_a_command(ctx, project):
    ref = ctx.exec(NUMBERS, title="make " + "[very] long " * 20).ref
    for n in range(120):
        (project / f"{n}.md").write_text(f"note {n}")
    cli("index", ".")
    lines = cli("list").stdout.splitlines()
    assert max(map(len, lines)) <= 80
    assert [line for line in lines if line.startswith(ref) and "make [very] long" in line]


def test_standard_input_takes_a_title(ctx):
    assert cli("index", "--title", "Notes", "-", input="from a pipe").stdout.endswith(
        "1 chunk  Notes\n"
    )
    assert ctx.search("pipe")[0].title == "Notes"


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["index", "nothing.md"], "nothing.md does not exist"),
        (["read", "abc"], "no ref 'abc'"),
        (["read", "abc", "--lines", "x"], "400-460"),
        (["prune"], "--older-than"),
        (["prune", "--max-size", "lots"], "--max-size"),
        (["prune", "--max-size", "500"], "500MB"),
        (["prune", "--older-than", "6m"], "90min"),
        (["metrics", "--port", "70000"], "from 0 to 65535"),
        (["replay", "--limit", "0"], "at least 1"),
        (["scale", "0"], "from 1 to 256"),
    ],
)
def test_an_error_is_one_line_that_names_the_cause(arguments, named):
    done = cli(*arguments)
    assert done.returncode in (1, 2)
    assert named in done.stderr
    assert done.stderr.count("\n") == 1


def test_help_shows_no_types():
    commands = re.findall(r"^  ([a-z]+)  ", cli("--help").stdout, re.MULTILINE)
    assert {"exec", "replay", "metrics"} < set(commands)
    for command in commands:
        assert not re.search(r'\b(TEXT|INTEGER|FLOAT|RANGE)\b|x[<>]=|""', cli(command, "-h").stdout)


def test_status_starts_nothing_and_up_does(home):
    assert cli("status").returncode == 1
    assert cli("metrics").returncode == 0
    assert cli("down").stdout == "Not running.\n"
    assert not home.exists()
    assert cli("up").returncode == 0
    status = cli_json("status")
    assert (status["healthy"], status["store"]) == (True, str(home / "store.db"))
    assert [(p["role"], p["state"]) for p in status["processes"]] == [
        ("broker", "running"),
        ("index", "idle"),
    ]
    assert cli("down").returncode == 0
    until(lambda: not processes(home))


@posix
def test_a_foreground_broker_stops_on_sigterm(home):
    broker = subprocess.Popen([sys.executable, "-m", "ctxkeep", "up", "--foreground"])
    try:
        until(lambda: cli("status").returncode == 0)
        assert cli_json("status")["processes"][0]["pid"] == broker.pid
        assert "already has a broker" in cli("up", "--foreground").stderr
    finally:
        broker.send_signal(signal.SIGTERM)
    assert broker.wait() == 0


def test_metrics_are_served_on_loopback(home, ctx):
    ctx.exec(python("pass"))
    argv = [sys.executable, "-m", "ctxkeep", "metrics", "--port", "0"]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True) as server:
        try:
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            text = direct.open(server.stdout.readline().split()[1]).read().decode()
        finally:
            server.kill()
    samples = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    assert samples["ctxkeep_healthy",] == 1
    assert samples["ctxkeep_request_seconds_count", "exec"] == 1
    assert samples["ctxkeep_processes", "exec", "idle"] == 1


def test_doctor_gives_a_remedy_for_each_failure():
    assert cli_json("doctor")["healthy"]
    for variable, failing in (
        ("CTXKEEP_BASH_PATH", "bash"),
        ("CTXKEEP_MODE", "settings"),
        ("CTXKEEP_SCREENER_BASE_URL", "screener"),
    ):
        checks = cli_json("doctor", env=os.environ | {variable: "nonsense"})["checks"]
        assert [c["name"] for c in checks if c["state"] == "failed" and c["remedy"]] == [failing]
