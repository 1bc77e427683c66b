"""ctxkeep in Codex, as an MCP server."""
