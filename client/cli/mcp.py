"""`ctxkeep mcp`: the MCP server."""

from ctxkeep.cli.shared import Project, client


def mcp(project: Project = ".") -> None:
    """Serve the tools to an MCP host over standard input and output."""
    from ctxkeep.mcp.server import serve

    with client(project) as ctx:
        serve(ctx)
