"""Fixtures for what holds alike in pi and OpenCode."""

import pytest
from opencode_host import OpenCode
from pi_host import Pi


@pytest.fixture(params=[Pi, OpenCode], ids=["pi", "opencode"])
def bare_host(request, tmp_path):
    with request.param(tmp_path) as host:
        yield host


@pytest.fixture
def host(bare_host):
    bare_host.ctxkeep(bare_host.name, "install")
    return bare_host
