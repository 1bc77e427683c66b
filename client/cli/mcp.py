"""`ctxkeep mcp`: the MCP server."""

import click

from ctxkeep.cli.shared import project_option
from ctxkeep.client import Client
from ctxkeep.mcp import sdk
from ctxkeep.mcp.warm_up import warming_up


@click.command()
@click.option("--check", is_flag=True, help="Only see whether the server can start.")
@project_option
def mcp(check: bool, project: str) -> None:
    """Serve the tools to an MCP host over standard input and output."""
    sdk.check()
    if check:
        return
    with Client(project) as ctx, warming_up(ctx):
        from ctxkeep.mcp.server import serve

        serve(ctx)
