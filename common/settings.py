"""The one definition of every setting, and where values come from."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal, get_args

import msgspec
from msgspec import Meta

from ctxkeep.common.errors import BadInput
from ctxkeep.common.text.units import byte_count

Language = Literal["en", "zh"]
ItemCount = Annotated[int, Meta(ge=0, le=10_000)]
MAX_EXEC_WORKERS = 256

_QUESTION_TOOLS = (
    *("question", "ask_user", "ask_human", "ask_question", "ask_user_question"),
    *("ask_followup_question", "request_user_input"),
)
_PLAN_TOOLS = (
    *("todo", "todo_write", "todo_read", "write_todos", "update_todo_list", "manage_todo_list"),
    *("update_plan", "enter_plan_mode", "exit_plan_mode", "create_goal", "update_goal"),
    *("task_create", "task_update", "task_list"),
)


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    db_path: str = ""
    python_path: str = ""
    bash_path: str = ""
    pwsh_path: str = ""
    mask_credentials: bool = True
    language: Language = "en"
    truncation: Literal["smart", "head-tail"] = "smart"
    whole_chars: Annotated[int, Meta(ge=5000, le=1_000_000)] = 24_000
    max_output_bytes: Annotated[int, Meta(ge=1, le=1 << 32)] = 64 << 20
    output_encoding: str = ""
    max_exec_workers: Annotated[int, Meta(ge=1, le=MAX_EXEC_WORKERS)] = 16
    scope: Literal["project", "all"] = "project"
    keep_days: Annotated[float, Meta(gt=0, le=36_500)] | None = None
    max_store_size: str | None = None
    verbatim_commands: tuple[str, ...] = ()

    enabled: bool = True
    mode: Literal["auto", "release"] = "release"
    include_thinking: bool = True
    include_tools: bool = True
    include_replies: bool = True
    max_thinking_items: ItemCount = 5
    max_tool_items: ItemCount = 8
    max_reply_items: ItemCount = 5
    toc_max_input_chars: Annotated[int, Meta(ge=1, le=10_000)] = 120
    max_section_bytes: Annotated[int, Meta(ge=256, le=1 << 20)] = 4096
    baseline_enabled: bool = True
    baseline_replies: ItemCount = 1
    baseline_tools: ItemCount = 2
    screener_enabled: bool = True
    screener_max_ids: ItemCount = 20
    screener_timeout_ms: Annotated[int, Meta(ge=1, le=600_000)] = 15_000
    screener_provider: str = ""
    screener_model: str = ""
    screener_base_url: str = ""
    screener_api_key_env: str = ""
    model: str = ""
    keep_reasoning: bool = False
    defer_tools: bool = True
    tariff: Literal["", "deepseek", "anthropic", "openai", "gemini"] = ""
    cache_hit_price: Annotated[float, Meta(ge=0, le=1)] | None = None
    cache_write_price: Annotated[float, Meta(ge=1, le=100)] | None = None
    cache_lifetime: Annotated[float, Meta(gt=0)] | None = None
    context_budget: Annotated[int, Meta(ge=1)] | None = None
    verbatim_tools: tuple[str, ...] = ("read", "read_file", "view")
    pinned_tools: tuple[str, ...] = ("*skill*", *_QUESTION_TOOLS, *_PLAN_TOOLS)


def load(arguments: Mapping[str, object]) -> Settings:
    """Arguments win over CTXKEEP_* variables, which win over config.toml."""
    settings = Settings()
    config = _folder("config") / "config.toml"
    if os.path.isfile(config):
        settings = override(settings, _read_toml(config), source=str(config))
        if settings.db_path:
            beside = config.parent / os.path.expanduser(settings.db_path)
            settings = override(settings, {"db_path": beside})
    if path := os.environ.get("DSH_LOCAL_CONTEXT_DB"):
        settings = override(settings, {"db_path": path})
    for name, text in os.environ.items():
        if name.startswith("CTXKEEP_") and name != "CTXKEEP_HOME" and text:
            key = name.removeprefix("CTXKEEP_").lower()
            is_list = isinstance(getattr(settings, key, None), tuple)
            value = [part.strip() for part in text.split(",")] if is_list else text
            settings = override(settings, {key: value}, source=name, strict=False)
    settings = override(settings, arguments)
    store = os.path.expanduser(settings.db_path) or _folder("data") / "store.db"
    return override(settings, {"db_path": os.path.realpath(store)})


def override(
    settings: Settings, values: Mapping[str, object], *, source: str = "", strict: bool = True
) -> Settings:
    """A copy with `values` checked and applied. Errors name the key and its `source`."""
    where = f" in {source}" if source else ""
    checked = {}
    for key, value in values.items():
        if (kind := Settings.__annotations__.get(key)) is None:
            raise BadInput(f"unknown setting {key!r}{where}{_suggestion(key)}")
        plain = os.fspath(value) if isinstance(value, os.PathLike) else value
        plain = str(plain) if key == "max_store_size" and isinstance(plain, int) else plain
        try:
            checked[key] = msgspec.convert(plain, kind, strict=strict)
            if key == "output_encoding" and plain:
                _check_code_page(checked[key])
            if key == "max_store_size" and plain is not None:
                byte_count(f"max_store_size{where}", checked[key])
        except msgspec.ValidationError as error:
            choices = [choice for choice in get_args(kind) if choice and isinstance(choice, str)]
            why = f"choose from {', '.join(choices)}" if choices else error
            raise BadInput(f"bad value {value!r} for setting {key}{where}: {why}") from None
    return msgspec.structs.replace(settings, **checked)


def _check_code_page(name: str) -> None:
    from ctxkeep.common.text.decode import detect

    try:
        detect(b"", [name])
    except ValueError:
        raise msgspec.ValidationError("name a code page, such as gbk or cp1252") from None


def _suggestion(key: str) -> str:
    from difflib import get_close_matches

    close = get_close_matches(key, Settings.__struct_fields__, n=1)
    return f"; did you mean {close[0]!r}?" if close else ""


def _folder(use: Literal["config", "data"]) -> Path:
    if home := os.environ.get("CTXKEEP_HOME"):
        return Path(home).expanduser()
    from platformdirs import PlatformDirs

    folders = PlatformDirs("ctxkeep", appauthor=False)
    return folders.user_config_path if use == "config" else folders.user_data_path


def _read_toml(path: Path) -> dict[str, object]:
    import tomllib

    from ctxkeep.common.text.decode import decode

    try:
        if (text := decode(path.read_bytes())) is None:
            raise ValueError("it is not readable text; save it as UTF-8")
        return tomllib.loads(text)
    except (OSError, ValueError) as error:
        raise BadInput(f"cannot read {path}: {error}") from None
