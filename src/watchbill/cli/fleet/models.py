"""Choosing, fetching and deleting models."""

import click

from watchbill import fleet as api
from watchbill.cli.fleet.terminal import ESTIMATE_KEY, context_option, size, speed, wait
from watchbill.cli.outcome_table import outcome_cells
from watchbill.cli.output import json_option, print_result, progress_bar
from watchbill.cli.table import table_text


@click.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List the models that the nodes have, then the catalogue."""
    print_result(api.list_models(wait(api.fleet_picture())), as_json, _models_text)


@click.command()
@click.argument("model")
@json_option
def pull(model: str, as_json: bool) -> None:
    """Download MODEL: a catalogue id, or a hub's owner/name.

    From a GGUF repository, owner/name:Q8_0 picks the quantisation. A pull that was stopped goes on where it was.
    """
    with progress_bar() as report:
        pulled = api.pull_model(model, report)
    result = {"id": pulled.id, "revision": pulled.revision, "size_bytes": pulled.size_bytes}
    ready = f"{pulled.id} is ready ({api.size_text(pulled.size_bytes)})."
    print_result(result, as_json, lambda _: f"{ready} `watchbill fleet serve` serves it.")


@click.command()
@click.argument("model")
@json_option
def remove(model: str, as_json: bool) -> None:
    """Delete a pulled MODEL, or what was downloaded of it."""
    freed = api.remove_model(model)
    result = {"removed": model, "freed_bytes": freed}
    print_result(result, as_json, lambda _: f"Removed {model}, which frees {api.size_text(freed)}.")


@click.command()
@click.argument("model")
@context_option
@json_option
def plan(model: str, context: int | None, as_json: bool) -> None:
    """Say where MODEL fits, and why not elsewhere."""
    print_result(api.plan_model(model, wait(api.fleet_picture()), context), as_json, _plan_text)


@click.command()
@context_option
@click.option("--class", "task_class", help="Count only the outcomes of this class of task.")
@json_option
def recommend(context: int | None, task_class: str | None, as_json: bool) -> None:
    """List the text models that your nodes can run, best first."""
    print_result(api.recommend_models(wait(api.fleet_picture()), context, task_class), as_json, _recommended_text)


def _models_text(models: "list[api.ListedModel]") -> str:
    table = table_text(map(_model_row, models), ["model", "catalogue id", "state", "size", "context"])
    return f"{table}\n~ marks a size that is second-hand or estimated, and a download that is untried."


def _plan_text(plan: "api.Plan") -> str:
    rows, best = [_placement_row(placement) for placement in plan.placements], plan.placements[0]
    ending = f"To run it, pull it on {best.node}." if best.can_run else "No node can run it."
    if plan.selected:
        ending = f"A request would go to {best.node} ({api.short_id(best.key_id)})."
    reasons = (f"{placement.node}: {placement.reason}" for placement in plan.placements)
    return "\n".join([table_text(rows, list(rows[0])), ESTIMATE_KEY, "", *reasons, ending])


def _recommended_text(found: "list[api.Recommendation]") -> str:
    if not found:
        return "No model fits. `watchbill fleet plan MODEL` says why."
    rows = [
        {"model": one.catalogue_id or one.model, "licence": one.license}
        | _placement_row(one.placement)
        | (outcome_cells(one.outcomes) if one.outcomes else {})
        for one in found
    ]
    graded = ["verified", "confidence", "per verified"] if any(one.outcomes for one in found) else []
    table = table_text(rows, ["model", "node", "verdict", "state", "memory", "tokens/s", *graded, "licence"])
    order = "The cheapest per verified outcome come first. Otherwise larger" if graded else "Larger"
    best, name = found[0].placement, rows[0]["model"]
    step = f"To try the first, run `watchbill fleet run {name} Hello`."
    if best.state == "absent":
        step = f"To get the first, run `watchbill fleet pull {name}` on {best.node}."
    return f"{table}\n{order} models rank higher, and lose rank below 5 tokens a second. {ESTIMATE_KEY}\n{step}"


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
