import asyncio
import logging
import os

import pytest
from framework_agents import FRAMEWORKS
from providers import Provider

from ctxkeep.frameworks import adapter


@pytest.fixture
def provider(project, monkeypatch):
    for name in list(os.environ):  # no proxy, tracing or key of the developer's
        if name.upper().endswith(("_PROXY", "_API_KEY")) or name.startswith("LANGSMITH"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("LANGCHAIN_TRACING_V2", "false")
    for table in "MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS":  # or LiteLLM would download them
        monkeypatch.setenv(f"LITELLM_LOCAL_{table}", "True")
    with Provider(signs=True) as server:
        yield server


@pytest.fixture
def warnings(monkeypatch):
    """What ctxkeep has logged. A test that leaves any there fails: an adapter hides its faults."""
    monkeypatch.setattr(adapter, "_warned", set())
    logged = []
    (handler := logging.Handler(logging.WARNING)).emit = logged.append
    (logger := logging.getLogger("ctxkeep")).addHandler(handler)
    yield logged
    logger.removeHandler(handler)
    assert [record.getMessage() for record in logged] == []


@pytest.fixture
def start(provider, warnings, monkeypatch):
    """Makes an agent of a framework. Each test's folder keeps its conversations apart."""
    made, clients, shared_client = [], set(), adapter._shared_client

    def remembered(*key):
        clients.add(client := shared_client(*key))
        return client

    monkeypatch.setattr(adapter, "_shared_client", remembered)

    def make(
        framework,
        api,
        how="async",
        *,
        signs=True,
        saved=None,
        plain=False,
        provider=provider,
        **options,
    ):
        provider.signs = signs and api != "chat"
        provider.chat_reasoning = "gemini" if api == "gemini chat" else "none"
        made.append(FRAMEWORKS[framework](provider, api, how, None if plain else options, saved))
        return made[-1]

    yield make
    for client in clients:
        client.close()
    shared_client.cache_clear()
    asyncio.set_event_loop(None)
    for agent in made:
        agent.loop.run_until_complete(agent.loop.shutdown_asyncgens())
        agent.loop.close()
