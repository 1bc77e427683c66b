"""What is shipped, what it may import, and what earlier releases stored."""

import lzma
import subprocess
import sys
import tomllib

from harness import ROOT, cli, linux

from ctxkeep import Client

SOURCES = [
    path for top in ("broker", "client", "common", "workers") for path in (ROOT / top).rglob("*.py")
]


def package_of(path):
    parts = path.parent.relative_to(ROOT).parts
    return ".".join(["ctxkeep", *parts[parts[0] == "client" :]])


def test_every_package_is_listed_for_the_wheel():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    assert set(project["tool"]["setuptools"]["packages"]) == set(map(package_of, SOURCES))


def test_a_store_of_format_1_opens_whole(home, project):
    home.mkdir()
    (home / "store.db").write_bytes(
        lzma.decompress((ROOT / "tests/fixtures/stores/1.db.xz").read_bytes())
    )
    with Client(scope="all") as ctx:
        sources = {(source.title, source.superseded): source.ref for source in ctx.sources()}
        assert list(sources) == [("make", False), ("make", True), ("Guide", False)]
        assert ctx.read(sources["make", True], lines=(9000, 9000)).text == "first 9000\n"
        assert ctx.search("econd 900")[0].ref == sources["make", False]
        for query in "user names", "身份":
            assert ctx.search(query)[0].title == "Guide > Setup"
        ctx.forget(sources["Guide", False])
        assert ctx.search("user names") == []
    assert cli("doctor").returncode == 0


@linux
def test_a_short_fault_run_loses_nothing():
    sizes = ["--clients", "3", "--calls", "300", "--faults", "15"]
    done = subprocess.run([sys.executable, ROOT / "bench/faults.py", *sizes], capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr
