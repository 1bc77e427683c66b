import pytest
from claude_host import Claude


@pytest.fixture
def bare_host(tmp_path):
    with Claude(tmp_path) as host:
        yield host


@pytest.fixture
def host(bare_host):
    done = bare_host.ctxkeep("claude", "install")
    assert done.returncode == 0, done.stderr
    return bare_host
