"""Choosing, fetching and deleting models."""

import click

from watchbill import fleet as api
from watchbill.cli.fleet.terminal import ESTIMATE_KEY, context_option, size, speed, wait
from watchbill.cli.outcome_table import outcome_cells
from watchbill.cli.output import json_option, print_json, print_text, progress_bar
from watchbill.cli.table import print_table


@click.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List the models that the nodes have, then the catalogue."""
    models = api.list_models(wait(api.fleet_picture()))
    if as_json:
        return print_json(models)
    print_table(map(_model_row, models), ["model", "catalogue id", "state", "size", "context"])
    return print_text("~ marks a size that is second-hand or estimated, and a download that is untried.")


@click.command()
@click.argument("model")
@json_option
def pull(model: str, as_json: bool) -> None:
    """Download MODEL: a catalogue id, or a hub's owner/name.

    From a GGUF repository, owner/name:Q8_0 picks the quantisation. A pull that was stopped goes on where it was.
    """
    with progress_bar() as report:
        pulled = api.pull_model(model, report)
    if as_json:
        return print_json({"id": pulled.id, "revision": pulled.revision, "size_bytes": pulled.size_bytes})
    return print_text(f"{pulled.id} is ready ({api.size_text(pulled.size_bytes)}). `watchbill fleet serve` serves it.")


@click.command()
@click.argument("model")
@json_option
def remove(model: str, as_json: bool) -> None:
    """Delete a pulled MODEL, or what was downloaded of it."""
    freed = api.remove_model(model)
    if as_json:
        return print_json({"removed": model, "freed_bytes": freed})
    return print_text(f"Removed {model}, which frees {api.size_text(freed)}.")


@click.command()
@click.argument("model")
@context_option
@json_option
def plan(model: str, context: int | None, as_json: bool) -> None:
    """Say where MODEL fits, and why not elsewhere."""
    found = api.plan_model(model, wait(api.fleet_picture()), context)
    if as_json:
        return print_json(found)
    rows = [_placement_row(placement) for placement in found.placements]
    print_table(rows, list(rows[0]))
    print_text(f"{ESTIMATE_KEY}\n")
    for placement in found.placements:
        print_text(f"{placement.node}: {placement.reason}")
    best = found.placements[0]
    if found.selected:
        return print_text(f"A request would go to {best.node} ({api.short_id(best.key_id)}).")
    return print_text(f"To run it, pull it on {best.node}." if best.can_run else "No node can run it.")


@click.command()
@context_option
@click.option("--class", "task_class", help="Count only the outcomes of this class of task.")
@json_option
def recommend(context: int | None, task_class: str | None, as_json: bool) -> None:
    """List the text models that your nodes can run, best first."""
    found = api.recommend_models(wait(api.fleet_picture()), context, task_class)
    if as_json:
        return print_json(found)
    if not found:
        return print_text("No model fits. `watchbill fleet plan MODEL` says why.")
    rows = [
        {"model": one.catalogue_id or one.model, "licence": one.license}
        | _placement_row(one.placement)
        | (outcome_cells(one.outcomes) if one.outcomes else {})
        for one in found
    ]
    graded = ["verified", "confidence", "per verified"] if any(one.outcomes for one in found) else []
    print_table(rows, ["model", "node", "verdict", "state", "memory", "tokens/s", *graded, "licence"])
    order = "The cheapest per verified outcome come first. Otherwise larger" if graded else "Larger"
    print_text(f"{order} models rank higher, and lose rank below 5 tokens a second. {ESTIMATE_KEY}")
    best, name = found[0].placement, rows[0]["model"]
    if best.state == "absent":
        return print_text(f"To get the first, run `watchbill fleet pull {name}` on {best.node}.")
    return print_text(f"To try the first, run `watchbill fleet run {name} Hello`.")


def _model_row(model: "api.ListedModel") -> dict[str, object]:
    state = " ".join(
        filter(None, [model.state, model.server and f"as {model.server}", model.node and f"on {model.node}"])
    )
    mark = "~" if model.size_source in ("declared", "estimated") else ""
    return {
        "model": model.id,
        "catalogue id": model.catalogue_id,
        "state": "does not fit" if model.fits is False else state,
        "size": model.size_bytes and mark + api.size_text(model.size_bytes),
        "context": model.context_window,
    }


def _placement_row(placement: "api.Placement") -> dict[str, object]:
    return {
        "node": placement.node,
        "verdict": placement.verdict,
        "state": placement.state,
        "context": f"{placement.slots} × {placement.context}" if placement.slots else placement.context,
        "weights": size(placement.weights_bytes),
        "KV cache": size(placement.kv_cache_bytes),
        "memory": size(placement.memory_bytes),
        "tokens/s": speed(placement.tokens_per_second),
    }


COMMANDS = [list_, pull, remove, plan, recommend]
