"""`ctxkeep mcp`: the MCP server."""

from ctxkeep.cli.shared import Project, client


def mcp(project: Project = ".") -> None:
    """Serve the tools to an MCP host over standard input and output."""
    from ctxkeep.mcp.warm_up import warming_up

    with client(project) as ctx, warming_up(ctx):
        from ctxkeep.mcp.server import serve

        serve(ctx)
