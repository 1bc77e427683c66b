"""An agent in each real framework, on its real clients for each provider, behind one interface.

Each has one tool, `run`, which gives `result_of(name)`. A customer's history is kept as the
framework's users keep it.
"""

import asyncio
import json
from base64 import b64encode
from copy import copy
from dataclasses import dataclass
from itertools import pairwise

from histories import output
from providers import canonical

MODELS = {
    "anthropic": "claude-opus-5-6",
    "responses": "gpt-5.5",
    "chat": "gpt-4.1",
    "gemini": "gemini-3-pro",
}
PICTURE = b"not really a picture"
PICTURE_BASE64 = b64encode(PICTURE).decode()


class Failed(Exception):
    """Becomes the framework's own way to report a tool's error."""


def result_of(name):
    """`log X` is a long log with an error about X in its middle, and `text X` a short text."""
    kind, _, word = name.partition(" ")
    if kind == "fail":
        raise Failed(output(word))
    if kind == "log":
        steps = [f"compiling unit{n}.c\n" for n in range(3000)]
        steps[700] = f"note: the code is {word}note\n"
        steps[1500] = f"ERROR: cannot link {word}\n"
        return "".join(steps)
    return output(word)


def history(request):
    return request.get("messages") or request.get("input") or request["contents"]


def sent(request):
    return json.dumps(history(request), ensure_ascii=False)


def rewrites(requests):
    """How many requests do not extend the one before."""
    pairs = pairwise(canonical(history(request)) for request in requests)
    return sum(later[: len(earlier)] != earlier for earlier, later in pairs)


def work(agent, turns, **who):
    for n in turns:
        write = (
            "run",
            {
                "name": f"text written{n}x",
                "padding": "".join(f"padded line {k} of {n}\n" for k in range(200)),
            },
        )
        agent.turn(f"task {n}", f"text fact{n}x", write, f"text other{n}x", **who)


@dataclass
class Customer:
    name: str | None


class FrameworkAgent:
    """`how` is "sync", "async" or "stream". `options` go to the adapter; None means no adapter."""

    def __init__(self, provider, api, how="async", options=(), saved=None):
        self.provider, self.api, self.how = provider, api, how
        self.options = None if options is None else dict(options)
        self.saved = self.new_store() if saved is None else saved
        self.root = provider.url.removesuffix("/v1")
        self.loop = asyncio.new_event_loop()
        self.build()

    def new_store(self):
        return {}

    def ask(self, text, id="c", customer=None):
        asyncio.set_event_loop(self.loop)
        if self.how == "sync":
            return self.ask_sync(text, id, Customer(customer))
        return self.loop.run_until_complete(self.ask_async(text, id, Customer(customer)))

    def turn(self, text, *steps, **who):
        """Each step is a name for `run`, or a (tool, arguments). Returns the turn's requests."""
        calls = [[("run", {"name": s}) if isinstance(s, str) else s] for s in steps]
        self.provider.steps, first = [*calls, "Done."], len(self.provider.requests)
        assert self.ask(text, **who) == "Done."
        return self.provider.requests[first:]

    def for_one_customer(self):
        """The same agent and adapter, with histories of its own."""
        other = copy(self)
        other.saved = self.new_store()
        return other

    def openai(self):
        from openai import AsyncOpenAI

        return AsyncOpenAI(base_url=self.provider.url, api_key="made-up", max_retries=0)


class LangChain(FrameworkAgent):
    """With no id, the caller hands the last run's messages to the next."""

    APIS = "anthropic", "responses", "chat", "gemini", "anthropic v1", "responses v1", "gemini v1"

    def new_store(self):
        from langgraph.checkpoint.memory import InMemorySaver

        return InMemorySaver()

    def model(self):
        api, _, version = self.api.partition(" ")
        options = {"model": MODELS[api], "api_key": "made-up", "max_retries": 0}
        options |= {"output_version": version} if version else {}
        if api == "anthropic":
            from langchain_anthropic import ChatAnthropic

            return ChatAnthropic(base_url=self.root, max_tokens=99, **options)
        if api == "gemini":
            from langchain_google_genai import ChatGoogleGenerativeAI

            return ChatGoogleGenerativeAI(base_url=self.root, **options)
        from langchain_openai import ChatOpenAI

        return ChatOpenAI(
            base_url=self.provider.url,
            use_responses_api=api == "responses",
            stream_usage=True,
            **options,
        )

    def build(self):
        from langchain.agents import create_agent
        from langchain_core.tools import StructuredTool, ToolException

        from ctxkeep.frameworks.langchain import CtxkeepMiddleware

        def run(name: str, padding: str = ""):
            """Run something."""
            if name == "picture":
                image = {"type": "image", "base64": PICTURE_BASE64, "mime_type": "image/png"}
                return [{"type": "text", "text": output("caption")}, image]
            try:
                return result_of(name)
            except Failed as error:
                raise ToolException(str(error)) from None

        tools = [StructuredTool.from_function(run, handle_tool_error=True)]
        middleware = [] if self.options is None else [CtxkeepMiddleware(**self.options)]
        parts = {"model": self.model(), "tools": tools, "middleware": middleware}
        self.agent = create_agent(**parts, system_prompt="Be brief.", checkpointer=self.saved)
        self.stateless, self.messages = create_agent(**parts), []

    def for_one_customer(self):
        other = super().for_one_customer()
        other.agent = self.agent.copy({"checkpointer": other.saved})
        return other

    def _call(self, text, id, customer):
        message = {"role": "user", "content": text}
        if id is None:
            return self.stateless, {
                "input": {"messages": [*self.messages, message]},
                "context": customer,
            }
        config = {"configurable": {"thread_id": id}}
        return self.agent, {"input": {"messages": [message]}, "config": config, "context": customer}

    def _reply(self, state):
        self.messages = state["messages"]
        return self.messages[-1].text

    def ask_sync(self, *request):
        agent, arguments = self._call(*request)
        return self._reply(agent.invoke(**arguments))

    async def ask_async(self, *request):
        agent, arguments = self._call(*request)
        if self.how != "stream":
            return self._reply(await agent.ainvoke(**arguments))
        events = [e async for e in agent.astream(**arguments, stream_mode=["messages", "values"])]
        return self._reply([state for mode, state in events if mode == "values"][-1])

    def load(self):
        return self.agent.get_state({"configurable": {"thread_id": "c"}}).values["messages"]

    def save(self, messages):
        self.agent.update_state(
            {"configurable": {"thread_id": "c"}}, {"messages": messages}, "model"
        )


class Pydantic(FrameworkAgent):
    """Histories are saved as JSON. With no id, each run starts a conversation of its own."""

    APIS = "anthropic", "responses", "chat", "gemini"

    def model(self):
        name, key = MODELS[self.api], {"api_key": "made-up", "base_url": self.root}
        if self.api == "anthropic":
            from pydantic_ai.models.anthropic import AnthropicModel
            from pydantic_ai.providers.anthropic import AnthropicProvider

            settings = {"anthropic_cache_messages": True, "max_tokens": 99}
            return AnthropicModel(name, provider=AnthropicProvider(**key), settings=settings)
        if self.api == "gemini":
            from pydantic_ai.models.google import GoogleModel
            from pydantic_ai.providers.google import GoogleProvider

            return GoogleModel(name, provider=GoogleProvider(**key))
        from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
        from pydantic_ai.providers.openai import OpenAIProvider

        kind = OpenAIChatModel if self.api == "chat" else OpenAIResponsesModel
        return kind(name, provider=OpenAIProvider(openai_client=self.openai()))

    def build(self):
        from pydantic_ai import Agent, BinaryContent
        from pydantic_ai.exceptions import ToolFailed

        from ctxkeep.frameworks.pydantic_ai import CtxkeepCapability

        def run(name: str, padding: str = ""):
            """Run something."""
            if name == "picture":
                image = BinaryContent(PICTURE, media_type="image/png")
                return [output("caption"), image]
            try:
                return result_of(name)
            except Failed as error:
                raise ToolFailed(str(error)) from None

        capabilities = [] if self.options is None else [CtxkeepCapability(**self.options)]
        self.agent = Agent(
            self.model(), instructions="Be brief.", tools=[run], capabilities=capabilities
        )

    def _arguments(self, id, customer):
        from pydantic_ai.messages import ModelMessagesTypeAdapter

        history = ModelMessagesTypeAdapter.validate_json(self.saved.get(id, "[]"))
        return {"message_history": history, "conversation_id": id or "new", "deps": customer}

    def ask_sync(self, text, id, customer):
        result = self.agent.run_sync(text, **self._arguments(id, customer))
        self.saved[id] = result.all_messages_json()
        return result.output

    async def ask_async(self, text, id, customer):
        if self.how == "stream":
            async with self.agent.run_stream(text, **self._arguments(id, customer)) as result:
                reply = await result.get_output()
        else:
            reply = (result := await self.agent.run(text, **self._arguments(id, customer))).output
        self.saved[id] = result.all_messages_json()
        return reply

    def load(self):
        return self.saved["c"]

    def save(self, messages):
        self.saved["c"] = messages


class OpenAIAgents(FrameworkAgent):
    """One agent serves every conversation. Anthropic is reached through LiteLLM."""

    APIS = "responses", "chat", "gemini chat", "anthropic"

    def model(self):
        from agents import OpenAIChatCompletionsModel, OpenAIResponsesModel

        if self.api == "anthropic":
            from agents.extensions.models.litellm_model import LitellmModel

            return LitellmModel(f"anthropic/{MODELS['anthropic']}", self.root, "made-up")
        kind = OpenAIResponsesModel if self.api == "responses" else OpenAIChatCompletionsModel
        return kind(MODELS[self.api.split()[0]], self.openai())

    def filter(self, id):
        from ctxkeep.frameworks.openai_agents import CtxkeepFilter

        if self.options is None:
            return None
        return self.first if id == "c" else CtxkeepFilter(id, **self.options)

    def build(self):
        from agents import (
            Agent,
            ModelSettings,
            ToolOutputImage,
            ToolOutputText,
            function_tool,
            set_tracing_disabled,
        )

        from ctxkeep.frameworks.openai_agents import CtxkeepFilter

        set_tracing_disabled(True)  # or it would upload them

        @function_tool(strict_mode=False, failure_error_function=lambda _, error: f"Error: {error}")
        def run(name: str, padding: str = ""):
            """Run something."""
            if name == "picture":
                url = f"data:image/png;base64,{PICTURE_BASE64}"
                return [ToolOutputText(text=output("caption")), ToolOutputImage(image_url=url)]
            return result_of(name)

        self.first = None if self.options is None else CtxkeepFilter("c", **self.options)
        tools = [run, *(self.first.tools if self.first else ())]
        thinks = {"reasoning": {"effort": "low"}} if self.api == "anthropic" else {}
        settings = ModelSettings(**thinks)
        self.agent = Agent(
            "helper",
            instructions="Be brief.",
            model=self.model(),
            tools=tools,
            model_settings=settings,
        )

    def _arguments(self, id, customer):
        from agents import RunConfig, SQLiteSession

        session = self.saved.setdefault(id, SQLiteSession(id))
        config = RunConfig(call_model_input_filter=self.filter(id), tracing_disabled=True)
        return {"session": session, "run_config": config, "context": customer, "max_turns": 99}

    def ask_sync(self, text, id, customer):
        from agents import Runner

        return Runner.run_sync(self.agent, text, **self._arguments(id, customer)).final_output

    async def ask_async(self, text, id, customer):
        from agents import Runner

        if self.how != "stream":
            return (
                await Runner.run(self.agent, text, **self._arguments(id, customer))
            ).final_output
        result = Runner.run_streamed(self.agent, text, **self._arguments(id, customer))
        async for _ in result.stream_events():
            pass
        return result.final_output

    def load(self):
        return self.loop.run_until_complete(self.saved["c"].get_items())

    def save(self, messages):
        from agents import SQLiteSession

        self.saved["c"] = SQLiteSession("c")
        self.loop.run_until_complete(self.saved["c"].add_items(messages))


FRAMEWORKS = {"langchain": LangChain, "pydantic": Pydantic, "agents": OpenAIAgents}
