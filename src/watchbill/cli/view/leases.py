"""Taking, renewing, listing and releasing leases."""

from typing import TYPE_CHECKING, Any

import click

from watchbill.cli.dialect import given, required, show, table, wait_option
from watchbill.cli.output import warn
from watchbill.cli.view.group import changing, command, reading, view

if TYPE_CHECKING:
    from watchbill.coord import Signal

_ttl = click.option("--ttl", "ttl_ms", type=int, default=3_600_000, metavar="MS", help="Lifetime [default: 1 hour].")
_target = click.option("--target", "named", help="The target, if not given as an argument.")


@command(view)
@click.argument("words", nargs=-1, metavar="TARGET INTENT...")
@_target
@click.option("--intent", help="What you mean to do, if not given as arguments.")
@click.option("--owner", help="Claim as this agent.")
@click.option("--recovery", help="What the next agent should do if this lease expires.")
@_ttl
@wait_option("Wait for the target to come free.")
@click.pass_context
def claim(
    ctx: click.Context, /, words: tuple[str, ...], named: str, intent: str, owner: str | None, **options: Any
) -> None:
    """Lease a file, folder or glob, unless another agent holds part of it."""
    target = required("TARGET", named, words[:1])
    intent = required("INTENT", intent, words if named else words[1:])
    lease = changing(owner).leases.claim(target, intent, type="lock" if ctx.info_name == "lock" else "claim", **options)
    for warning in lease.warnings:
        warn(f"warning: {warning}")
    show(lease, f"{lease.owner} holds {lease.target} until {lease.expires_at}.")


view.add_command(claim, "lock")


@command(view)
@click.argument("target", required=False)
@_ttl
def renew(target: str | None, ttl_ms: int) -> None:
    """Extend your lease on a target, or all of yours."""
    leases = changing().leases.renew(target, ttl_ms=ttl_ms)
    show(leases, _table(leases, "You hold no lease."))


@command(view)
@click.argument("target", required=False)
@_target
@click.option("--mine", is_flag=True, help="All your leases in this worktree.")
@click.option("--id")
@click.option("--owner")
@click.option("--type", type=click.Choice(["claim", "lock"]))
@click.option("--expired", "expired_only", is_flag=True, help="Only expired leases.")
@click.option("--dry-run", is_flag=True, help="List them, and release none.")
@click.option("--force", is_flag=True, help="Even other agents' live leases.")
def release(target: str | None, named: str | None, mine: bool, **filters: Any) -> None:
    """End the leases that match every filter."""
    leases = changing(given("agent") or filters["owner"]).leases
    released = leases.release(named or target, mine=mine, **filters)
    heading = "Would release:" if filters["dry_run"] else "Released:"
    show(released, f"{heading}\n{_table(released, '')}" if released else "No lease matches.")


@command(view)
@click.option("--include-expired", is_flag=True, help="Expired and archived leases too.")
def signals(include_expired: bool) -> None:
    """List the live leases."""
    leases = reading().leases
    live = leases.all(include_expired=include_expired)
    archived = leases.read_archive()[0] if include_expired else []
    show({"live": live, "archived": archived} if include_expired else live, _table([*live, *archived], "No leases."))


def _table(leases: "list[Signal]", otherwise: str) -> str:
    def row(lease: "Signal") -> tuple[str, ...]:
        owner = f"{lease.owner} in {lease.worktree}" if lease.worktree else lease.owner
        when = f"{'until' if lease.live else 'expired'} {lease.expires_at}"
        return lease.id[:8], lease.target, owner, when, lease.intent

    return table([row(lease) for lease in leases], otherwise)
