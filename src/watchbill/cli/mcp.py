"""`watchbill mcp`."""

from pathlib import Path

import click


@click.command()
@click.option(
    "--root",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="The repo [default: the one you are in].",
)
@click.option("--agent", metavar="NAME", envvar="WATCHBILL_AGENT", help="Who acts [default: the client's name].")
def mcp(root: Path | None, agent: str | None) -> None:
    """Serve this repo's context, leases, tasks, messages, handoffs and history to an MCP client, over stdio."""
    from watchbill.mcp import serve_stdio

    serve_stdio(root, agent)
