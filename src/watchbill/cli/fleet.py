"""`watchbill fleet`: pull and serve open-weight models."""

from contextlib import suppress

import click

from watchbill import fleet as api
from watchbill.cli.output import json_option, print_json, print_text, progress_bar

DEFAULT_PORT = 8088


@click.group()
def fleet() -> None:
    """Pull and serve open-weight models, behind one OpenAI-compatible address."""


@fleet.command()
@json_option
def profile(as_json: bool) -> None:
    """Show what this machine has for running models."""
    found = api.machine_profile()
    if as_json:
        return print_json(found)
    memory = f"{api.size_text(found.memory_total_bytes)}, of which {api.size_text(found.memory_limit_bytes)} for models"
    return _print_columns(
        [
            ("Node", found.key_id),
            ("System", f"{found.system_id} ({found.os_name} {found.os_version})"),
            ("Processor", f"{found.chip}; cores for models: {found.usable_cores}; backend: {found.backend}"),
            ("Memory", memory),
            ("Disk", f"{api.size_text(found.disk_free_bytes)} free for downloads"),
        ]
    )


@fleet.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List the models that are pulled, attached, or in the catalogue."""
    models = api.list_models()
    if as_json:
        return print_json(models)
    return _print_columns([("MODEL", "CATALOGUE ID", "STATE", "SIZE", "CONTEXT"), *map(_row, models)])


@fleet.command()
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


@fleet.command()
@click.argument("model")
@json_option
def remove(model: str, as_json: bool) -> None:
    """Delete a pulled MODEL, or what was downloaded of it."""
    freed = api.remove_model(model)
    if as_json:
        return print_json({"removed": model, "freed_bytes": freed})
    return print_text(f"Removed {model}, which frees {api.size_text(freed)}.")


@fleet.command()
@click.option("--port", type=click.IntRange(0, 65535), default=DEFAULT_PORT, show_default=True, help="0 takes any.")
@json_option
def serve(port: int, as_json: bool) -> None:
    """Serve pulled and attached models on loopback, until stopped."""
    import logging

    from watchbill.base.http_server import run_async

    def announce(endpoint: "api.Endpoint") -> None:
        if as_json:
            return print_json({"base_url": endpoint.base_url})
        return print_text(f"The fleet's OpenAI-compatible address is {endpoint.base_url} (Ctrl-C stops it).")

    logging.basicConfig(format="%(message)s")
    logging.getLogger(api.__name__).setLevel(logging.INFO)
    with suppress(KeyboardInterrupt):
        run_async(api.serve_fleet(port, announce))


@fleet.command()
@click.argument("name")
@click.argument("url")
@json_option
def attach(name: str, url: str, as_json: bool) -> None:
    """Add the OpenAI-compatible server at URL, as NAME. Its models keep their names."""
    from watchbill.base.http_server import run_async

    server = run_async(api.attach_server(name, url))
    if as_json:
        return print_json(server)
    models = ", ".join(model.id for model in server.models) or "no models yet"
    return print_text(f"Attached {name} at {server.base_url}, with {models}.")


@fleet.command()
@click.argument("name")
@json_option
def detach(name: str, as_json: bool) -> None:
    """Forget the attached server NAME."""
    server = api.detach_server(name)
    return print_json(server) if as_json else print_text(f"Detached {name}.")


def _row(model: "api.ListedModel") -> tuple[str, ...]:
    state = f"on {model.server}" if model.server else model.state
    return (
        model.id,
        model.catalogue_id or "",
        f"{state}, too big here" if model.fits is False else state,
        api.size_text(model.size_bytes) if model.size_bytes else "",
        str(model.context_window or ""),
    )


def _print_columns(rows: list[tuple[str, ...]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print_text("  ".join(map(str.ljust, row, widths)).rstrip())
