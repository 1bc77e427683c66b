"""Installs ctxkeep as a user would."""

import shutil
import subprocess
import sys
import venv

from harness import ROOT


def installed_from_wheel(folder):
    """An interpreter that has ctxkeep from a wheel, and borrows the dependencies from this one."""
    source = folder / "source"
    for name in "broker", "client", "common", "workers":
        shutil.copytree(ROOT / name, source / name)
    for name in "pyproject.toml", "README.md", "LICENSE":
        shutil.copy(ROOT / name, source)
    venv.create(folder / "venv", symlinks=True)
    python = folder / "venv/bin/python"
    pip = [sys.executable, "-m", "pip", "-q"]
    subprocess.run([*pip, "wheel", "--no-deps", "-w", folder, source], check=True)
    subprocess.run(
        [*pip, "--python", python, "install", "--no-deps", *folder.glob("*.whl")], check=True
    )
    (site,) = folder.glob("venv/lib/*/site-packages")
    (site / "borrowed.pth").write_text(
        "\n".join(p for p in sys.path if p.endswith("site-packages"))
    )
    return python
