"""Runs ctx_exec as the host runs its own shell tool, or not at all."""

import os
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ctxkeep import checks, tools
from ctxkeep.common.errors import BadInput, Error
from ctxkeep.common.settings import Settings
from ctxkeep.common.shells import Launch, launch
from ctxkeep.common.text.phrase import Phrase
from ctxkeep.common.wire.exec import Shell
from ctxkeep.lookups.definition import validated
from ctxkeep.plugin.channel import Json
from ctxkeep.tools.toolset import ExecTool

NOT_RUN = Phrase("The command was not run: {why}", "命令未运行：{why}")
NO_SHELL = Phrase(
    "the host gives this agent no shell tool with a sandbox policy",
    "宿主没有为此智能体提供带沙箱策略的 shell 工具",
)
EXPOSED = Phrase(
    "sandboxed commands can write to ctxkeep's store, {store}. Use the host's shell tool, and ask"
    " the user to set dbPath to a place outside the workspace and the temporary folder",
    "沙箱内的命令可以写入 ctxkeep 的存储 {store}。请改用宿主的 shell 工具，"
    "并请用户把 dbPath 设到工作区和临时目录之外",
)
DENIED = Phrase(
    "[sandbox: the mode is {mode}; only the host's shell tool can ask for more access]",
    "[sandbox: 当前为 {mode} 模式；只有宿主的 shell 工具可以申请更多权限]",
)


def run(
    context: tools.Context,
    arguments: object,
    shell: Json | None,
    confine: Callable[[list[str]], Json],
) -> tools.Answer:
    """Run ctx_exec in the host's sandbox.

    `shell` is the mode, workspace and environment that the host's shell tool would have, and
    `confine` has the host wrap an argv.
    """
    language, settings = context.language, context.client.settings
    if shell is None:
        return _not_run(NO_SHELL(language), language)
    context = replace(context, env=shell["env"])
    if shell["mode"] == "danger-full-access":
        return tools.call(context, "ctx_exec", arguments)
    try:
        given = validated(ExecTool, arguments)
        plain = _launch(given.command, given.language, settings)
        confined = confine(list(plain.argv))
    except Error as error:
        return _not_run(str(error), language)
    if shell["mode"] != "read-only" and exposed(
        settings.db_path, shell["workspaceRoot"], private_tmp="--tmpfs" in confined["argv"]
    ):
        return _not_run(EXPOSED(language, store=settings.db_path), language)
    wrapped = plain._replace(argv=confined["argv"])
    answer = tools.call(replace(context, launch=wrapped), "ctx_exec", arguments)
    output = answer.text.lower()
    if answer.is_error and any(sign.lower() in output for sign in confined["denialSignatures"]):
        return answer._replace(text=f"{answer.text}\n{DENIED(language, mode=shell['mode'])}")
    return answer


def exposed(store: str, workspace: str, *, private_tmp: bool) -> bool:
    """Whether a confined command would gain by being able to write in the cluster's folder.

    There it could pose as a worker and forge results, or leave links for the broker to follow.
    One that can write all over the home folder can do worse already.
    """
    root = Path(workspace).resolve()
    if Path.home().resolve().is_relative_to(root):
        return False
    temporary = [] if private_tmp else [Path("/tmp"), Path(tempfile.gettempdir())]
    return any(Path(store).is_relative_to(path.resolve()) for path in [root, *temporary])


def _launch(command: str, shell: Shell, settings: Settings) -> Launch:
    checks.command(command)
    if shell == "cmd":
        raise BadInput("cmd cannot be put in the host's sandbox; choose bash or pwsh")
    program = settings.bash_path if shell == "bash" else settings.pwsh_path
    return launch(shell, os.path.expanduser(program) or shell, command)


def _not_run(why: str, language: str) -> tools.Answer:
    return tools.Answer(NOT_RUN(language, why=why), is_error=True)
