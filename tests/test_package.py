"""What is shipped, and a short run of the fault bench."""

import subprocess
import sys
import tomllib

from harness import ROOT, linux

SOURCES = [
    path for top in ("broker", "client", "common", "workers") for path in (ROOT / top).rglob("*.py")
]


def package_of(path):
    parts = path.parent.relative_to(ROOT).parts
    return ".".join(["ctxkeep", *parts[parts[0] == "client" :]])


def test_every_package_is_listed_for_the_wheel():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    assert set(project["tool"]["setuptools"]["packages"]) == set(map(package_of, SOURCES))


@linux
def test_a_short_fault_run_loses_nothing():
    sizes = ["--clients", "3", "--calls", "300", "--faults", "15"]
    done = subprocess.run([sys.executable, ROOT / "bench/faults.py", *sizes], capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr
