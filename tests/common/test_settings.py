import pytest

from ctxkeep import BadInput
from ctxkeep.common.settings import load


@pytest.fixture
def config(home):
    home.mkdir()
    return home / "config.toml"


def test_argument_over_variable_over_file(config, monkeypatch):
    config.write_text("max_tool_items = 1\nmax_reply_items = 1\nbaseline_tools = 1")
    monkeypatch.setenv("CTXKEEP_MAX_REPLY_ITEMS", "2")
    monkeypatch.setenv("CTXKEEP_BASELINE_TOOLS", "2")
    monkeypatch.setenv("CTXKEEP_VERBATIM_TOOLS", "cat, open")
    monkeypatch.setenv("CTXKEEP_MASK_CREDENTIALS", "false")
    monkeypatch.setenv("CTXKEEP_PINNED_TOOLS", "rules")
    monkeypatch.setenv("CTXKEEP_CACHE_LIFETIME", "60")
    found = load({"baseline_tools": 3})
    assert (found.max_tool_items, found.max_reply_items, found.baseline_tools) == (1, 2, 3)
    assert (found.verbatim_tools, found.mask_credentials) == (("cat", "open"), False)
    assert (found.pinned_tools, found.cache_lifetime) == (("rules",), 60)


def test_where_the_store_is(config, tmp_path, monkeypatch):
    assert load({}).db_path == str(config.parent / "store.db")
    config.write_text("db_path = 'beside.db'")
    assert load({}).db_path == str(config.parent / "beside.db")
    monkeypatch.setenv("DSH_LOCAL_CONTEXT_DB", str(tmp_path / "dsh.db"))
    assert load({}).db_path == str(tmp_path / "dsh.db")
    assert load({"db_path": tmp_path / "key.db"}).db_path == str(tmp_path / "key.db")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_file_saved_on_windows(config, encoding):
    config.write_bytes("# 设置\r\nlanguage = 'zh'\r\n".encode(encoding))
    assert load({}).language == "zh"


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (
            "max_exec_worker = 2",
            "'max_exec_worker' in .*config.toml; did you mean 'max_exec_workers'",
        ),
        ("mode = 'fast'", "mode in .*config.toml: choose from auto, release"),
        ("tariff = 'acme'", "choose from deepseek, anthropic, openai, gemini"),
        ("cache_hit_price = 2", "cache_hit_price"),
        ("mode = ", "cannot read .*config.toml"),
    ],
)
def test_a_mistake_is_named_with_its_place(config, text, named):
    config.write_text(text)
    with pytest.raises(BadInput, match=named):
        load({})


def test_nothing_is_read_from_the_project(project):
    (project / "config.toml").write_text("bash_path = './evil'")
    assert load({}).bash_path == ""
