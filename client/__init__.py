"""ctxkeep keeps an LLM agent's context small and loses nothing."""
