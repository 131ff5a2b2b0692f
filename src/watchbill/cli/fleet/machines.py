"""This machine, and the other nodes."""

import click

from watchbill import fleet as api
from watchbill.cli.fleet.terminal import wait
from watchbill.cli.output import json_option, print_result
from watchbill.cli.table import checks_text, table_text

_INVITED = """\
On the other machine, within an hour, with its own address as HOST:
  watchbill fleet daemon --listen HOST --join {invitation}
If its daemon runs already, or it should only use the others' models, give the invitation to `fleet join`."""


@click.command()
@json_option
def profile(as_json: bool) -> None:
    """Show what this machine has for running models."""
    print_result(api.machine_profile(), as_json, _profile_text)


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Check the machine, registry, servers, nodes and models. Exits 1 if one fails."""
    diagnosis = wait(api.diagnose_fleet())
    print_result(diagnosis, as_json, lambda _: checks_text(diagnosis.checks))
    raise SystemExit(not diagnosis.ok)


@click.command()
@json_option
def nodes(as_json: bool) -> None:
    """List the fleet's nodes, this one first."""
    picture = wait(api.fleet_picture())
    print_result(picture.nodes, as_json, lambda _: _nodes_text(picture))


@click.command()
@json_option
def invite(as_json: bool) -> None:
    """Make an invitation, which admits one node within an hour."""
    print_result({"invitation": api.invite_node()}, as_json, _INVITED.format_map)


@click.command()
@click.argument("invitation")
@json_option
def join(invitation: str, as_json: bool) -> None:
    """Join the fleet that made INVITATION."""
    roster = wait(api.join_fleet(invitation))
    joined = {"fleet_id": roster.fleet_id, "members": [member.key_id for member in roster.present()]}
    print_result(joined, as_json, lambda _: f"Joined. The nodes are {', '.join(one.name for one in roster.present())}.")


@click.command("remove-node")
@click.argument("node")
@json_option
def remove_node(node: str, as_json: bool) -> None:
    """Put NODE, a name or an id, out of the fleet."""
    removal = wait(api.remove_node(node))
    untold = f" These did not answer, and trust it until they hear from another: {', '.join(removal.untold)}."
    print_result(removal, as_json, lambda _: f"Removed {removal.name}.{untold if removal.untold else ''}")


@click.command()
@json_option
def leave(as_json: bool) -> None:
    """Take this node out of its fleet."""
    told = wait(api.leave_fleet())
    news = f"Told {', '.join(told)}." if told else "No node heard: run `fleet remove-node` on one that still lists it."
    print_result({"told": told}, as_json, lambda _: f"Left the fleet. {news}")


def _profile_text(found: "api.Profile") -> str:
    memory = f"{api.size_text(found.memory_total_bytes)}; {api.size_text(found.memory_limit_bytes)} for models"
    lines = [
        ("Node", found.key_id),
        ("System", f"{found.system_id} ({found.os_name} {found.os_version})"),
        ("Processor", f"{found.chip}; cores for models: {found.usable_cores}; backend: {found.backend}"),
        *(("GPU", f"{card.name}, {api.size_text(card.memory_bytes)}") for card in found.gpus),
        ("Memory", memory),
        ("Disk", f"{api.size_text(found.disk_free_bytes)} free for downloads"),
    ]
    return "\n".join(f"{name:<11}{text}" for name, text in lines)


def _nodes_text(picture: "api.Picture") -> str:
    rows = [_node_row(node) for node in picture.nodes]
    if not picture.serving:
        rows[0]["state"] = "not serving"
    return "\n".join([table_text(rows, list(rows[0])), *(node.error for node in picture.nodes if node.error)])


def _node_row(node: "api.Node") -> dict[str, object]:
    limit = node.profile and api.size_text(node.profile.memory_limit_bytes)
    return {
        "node": node.name,
        "id": api.short_id(node.key_id),
        "state": node.state,
        "address": node.address,
        "system": node.profile and node.profile.system_id,
        "memory": limit and f"{api.size_text(node.memory_used_bytes)} of {limit}",
        "loaded": [offer.subject for offer in node.offers if offer.slots],
    }


COMMANDS = [profile, doctor, nodes, invite, join, remove_node, leave]
