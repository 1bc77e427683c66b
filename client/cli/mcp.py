"""`ctxkeep mcp`: the MCP server."""

import click

from ctxkeep.cli.shared import client, project_option


@click.command()
@project_option
def mcp(project: str) -> None:
    """Serve the tools to an MCP host over standard input and output."""
    from ctxkeep.mcp.warm_up import warming_up

    with client(project) as ctx, warming_up(ctx):
        from ctxkeep.mcp.server import serve

        serve(ctx)
