"""Tests share one cluster for each pytest process, and each has a project of its own.

A test that harms or inspects the cluster asks for `home`, and gets a cluster to itself.
"""

import os
from contextlib import contextmanager

import pytest
from harness import PATIENCE, processes, until
from hypothesis import HealthCheck, settings

from ctxkeep import Client
from ctxkeep.cluster import shutdown
from ctxkeep.common.deadline import Deadline

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@contextmanager
def _home(path):
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith("CTXKEEP_") or name == "DSH_LOCAL_CONTEXT_DB":
                patch.delenv(name)
        patch.setenv("CTXKEEP_HOME", str(path))
        yield path

    def all_gone():
        for cluster in path.rglob("*.cluster"):
            shutdown.down(str(cluster.with_suffix("")), Deadline.after(PATIENCE))
        return not processes(path)

    until(all_gone)


@pytest.fixture(scope="session", autouse=True)
def shared_home(tmp_path_factory):
    with _home(tmp_path_factory.mktemp("shared") / "home") as path:
        yield path


@pytest.fixture
def home(tmp_path):
    with _home(tmp_path / "home") as path:
        yield path


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty project, which is also the current folder."""
    (folder := tmp_path / "project").mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def ctx(request, project):
    if "home" in request.fixturenames:
        request.getfixturevalue("home")
    with Client(project) as client:
        if "home" not in request.fixturenames:
            client.sources(deadline=PATIENCE)  # so that no test depends on how soon it starts
        yield client
