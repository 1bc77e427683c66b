"""Which folders are one project."""

import shutil
import subprocess

import pytest
from harness import need

from ctxkeep.projects import project_root


def git(folder, *arguments):
    identity = "-c", "user.name=x", "-c", "user.email=x@example.com"
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


@pytest.fixture
def inner(tmp_path):
    need(shutil.which("git"), "git")
    (folder := tmp_path / "top/home/work").mkdir(parents=True)
    return folder


@pytest.mark.parametrize("fake", ["folder", "file", "dangling"])
def test_only_a_real_repository_makes_a_project(inner, fake):
    marker = inner.parent / ".git"
    marker.mkdir() if fake == "folder" else marker.write_text("gitdir: gone" * (fake == "dangling"))
    assert project_root(str(inner)) == inner
    git(inner.parent.parent, "init")
    assert project_root(str(inner)) == inner.parent.parent


@pytest.mark.parametrize("up", [0, 1])
def test_a_repository_at_home_or_above_makes_none(inner, monkeypatch, up):
    git(inner.parents[up], "init")
    for name in "HOME", "USERPROFILE":
        monkeypatch.setenv(name, str(inner.parent))
    assert project_root(str(inner)) == inner


def test_a_linked_work_tree_is_a_project(inner, tmp_path):
    git(inner, "init")
    git(inner, "commit", "--allow-empty", "-m", "first")
    git(inner, "worktree", "add", str(linked := tmp_path / "linked"))
    (linked / "src").mkdir()
    assert project_root(str(linked / "src")) == linked
