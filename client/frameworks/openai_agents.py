"""ctxkeep for OpenAI Agents.

    keep = CtxkeepFilter(session.session_id)
    agent = Agent(name="Helper", tools=[*tools, *keep.tools])
    config = RunConfig(call_model_input_filter=keep)
    await Runner.run(agent, text, session=session, run_config=config)

A function for `namespace` gets the run's `context`.
"""

from typing import Any

from agents import Agent, FunctionTool, RunContextWrapper
from agents.models import get_default_model
from agents.run_config import CallModelData, ModelInputData
from agents.tool_context import ToolContext

from ctxkeep import checks
from ctxkeep.async_client import AsyncClient
from ctxkeep.client import Client
from ctxkeep.common.errors import BadInput
from ctxkeep.conversation.formats import Message, plain
from ctxkeep.frameworks.adapter import Adapter, Namespace, Run, warn
from ctxkeep.lookups.toolset import LOOKUPS

_NO_FILTER = "Error: this run has no CtxkeepFilter, so nothing of it is stored"


class CtxkeepFilter:
    """Keeps each request of one conversation small. Its `tools` bring text back.

    Those tools serve whichever filter a run has, so one agent can be used for all conversations.
    """

    def __init__(
        self,
        id: str,
        client: Client | AsyncClient | None = None,
        *,
        namespace: Namespace = None,
        shell: bool = False,
        **settings: Any,
    ) -> None:
        self.id = checks.text("id", id)
        self._adapter = Adapter("openai-agents", AgentsFormat(), client, namespace, shell, settings)
        self._usage = _UsageWatch()
        self.tools = [self._tool(**definition) for definition in self._adapter.tools]

    async def __call__(self, data: CallModelData[Any]) -> ModelInputData:
        given = data.model_data
        if not {tool.name for tool in data.agent.tools}.issuperset(LOOKUPS):
            # Its model could not get back what we leave out.
            lack = BadInput(f"the agent {data.agent.name!r} lacks the filter's tools")
            warn(str(lack), lack)
            return given
        run = Run(self.id, data.context, _model(data.agent))
        prepared = await self._adapter.async_prepare(
            run, given.input, self._usage.of_last(data.context)
        )
        return ModelInputData(prepared, given.instructions)

    def _tool(self, name: str, description: str, parameters: dict[str, Any]) -> FunctionTool:
        async def call(context: ToolContext[Any], arguments: str) -> str:
            in_use = context.run_config and context.run_config.call_model_input_filter
            if not in_use:  # a shared agent has the tools of somebody else's filter
                return _NO_FILTER
            keep = in_use if isinstance(in_use, CtxkeepFilter) else self
            run = Run(keep.id, context.context)
            return (await keep._adapter.async_call(run, name, arguments)).text

        return FunctionTool(
            name,
            description,
            parameters,
            call,
            strict_json_schema=False,
            is_enabled=self._usage.see,
        )


class _UsageWatch:
    """Learns a run's usage, which the SDK shows to its tools before each request, and no filter."""

    def __init__(self) -> None:
        self._run: RunContextWrapper[Any] | None = None
        self._asked: tuple[object, int] = None, 0  # the last request's run, and its place in that

    def see(self, run: RunContextWrapper[Any], _agent: object) -> bool:
        self._run = run
        return True

    def of_last(self, context: object) -> int | None:
        """The input tokens of the request before the one that is now made."""
        run, self._run, (asker, place) = self._run, None, self._asked
        if run is None or run.context is not context:
            return None
        entries = run.usage.request_usage_entries  # those of agents that were called as tools too
        self._asked = run.usage, len(entries)
        return entries[place].input_tokens if asker is run.usage and entries[place:] else None


class AgentsFormat:
    """The SDK's input items have the shape of OpenAI's Responses already."""

    shape = "responses"

    def to_dict(self, message: Any) -> Message:
        return message if isinstance(message, dict) else plain(message)

    def from_dict(self, changed: Message, original: Any) -> Message:
        return changed


def _model(agent: Agent[Any]) -> str:
    """The agent's model. A filter is not told of one that the run's configuration names."""
    name = getattr(agent.model, "model", agent.model)
    return name if isinstance(name, str) else get_default_model()
