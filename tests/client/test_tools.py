import json

import pytest

from ctxkeep import tools


@pytest.mark.parametrize("language", ["en", "zh"])
def test_all_six_schemas_stay_under_3_5_kb(language):
    defined = tools.definitions(language, conversation=True)
    assert len(defined) == 6
    assert len(json.dumps(defined, ensure_ascii=False).encode()) < 3500


@pytest.mark.parametrize(
    ("name", "arguments", "named"),
    [
        ("ctx_exec", {}, "command is required"),
        ("ctx_exec", {"command": "x", "timeoutMs": 999}, "from 1000 to 600000"),
        ("ctx_exec", {"command": "x", "language": "python"}, "bash, pwsh, cmd"),
        ("ctx_exec", {"command": "x", "timeout": 5}, "unknown argument 'timeout'"),
        ("ctx_index", {"text": "x" * 1_000_001}, "1,000,000"),
        ("ctx_search", {"query": "x", "limit": True}, "limit"),
        ("ctx_search", {"query": "x", "full": "yes"}, "full"),
        ("ctx_read", ["ref"], "an object"),
        ("context_release", {"ids": ["1"]}, "each of ids"),
        ("context_release", {"all": True}, "no conversation"),
        ("ctx_delete", {}, "no tool"),
    ],
    ids=range(11),
)
def test_a_models_mistake_is_an_answer_that_names_it(ctx, name, arguments, named):
    answer = tools.call(tools.Context(ctx), name, arguments)
    assert answer.is_error
    assert named in answer.text


def test_null_stands_for_an_argument_left_out(ctx):
    ctx.index("some text", title="T")
    answer = tools.call(tools.Context(ctx), "ctx_search", {"query": "text", "limit": None})
    assert answer.text.endswith("line 1)\nsome «text»")
