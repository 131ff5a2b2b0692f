"""Running a prompt, and measuring."""

import sys

import click

from watchbill import fleet as api
from watchbill.base.errors import UsageError
from watchbill.cli.fleet.terminal import context_option, wait
from watchbill.cli.output import json_option, print_json, print_result, print_text, warn
from watchbill.cli.table import table_text


class _Run(click.Group):
    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        return super().resolve_command(ctx, args if args[0] in self.commands else ["text", "--model", *args])


@click.group(cls=_Run)
def run() -> None:
    """Run a model once. `run MODEL PROMPT` is short for `run text --model MODEL PROMPT`."""


@run.command()
@click.argument("words", nargs=-1, metavar="[PROMPT]")
@click.option("--prompt", help="The prompt. With none here or as an argument, stdin is read.")
@click.option("--model", help="By default, the best starter in the fleet.")
@click.option("--node", help="Run on this node only.")
@click.option("--max-tokens", type=click.IntRange(1, 10**9), default=1024, show_default=True)
@click.option("--temperature", type=click.FloatRange(0, 2), default=0, show_default=True)
@click.option("--dry-run", is_flag=True, help="Only estimate the time and cost.")
@json_option
def text(
    words: tuple[str, ...],
    prompt: str | None,
    model: str | None,
    node: str | None,
    max_tokens: int,
    temperature: float,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Answer PROMPT, on the node where the model is best placed."""
    prompt = prompt or " ".join(words) or ("" if sys.stdin.isatty() else sys.stdin.read())
    if not prompt.strip():
        raise UsageError("The prompt is empty.", "Give it as an argument, or on stdin.")
    asked = api.TextRun(prompt, model, max_tokens, temperature, node)
    if dry_run:
        print_result(wait(api.estimate_text(asked)), as_json, _estimate_text)
    elif as_json:
        print_json(wait(api.run_text(asked)))
    else:
        result = wait(api.run_text(asked, lambda piece: print_text(piece, end="")))
        print_text("")
        if result.finish_reason == "length":
            warn("The answer was cut off by --max-tokens or the context window.")


@click.command()
@click.argument("model")
@click.option("--runs", type=click.IntRange(1, 100), default=3, show_default=True)
@context_option
@json_option
def bench(model: str, runs: int, context: int | None, as_json: bool) -> None:
    """Measure MODEL's speed and memory on this node, into the registry."""
    print_result(wait(api.bench_model(model, runs, context)), as_json, _bench_text)


@click.command()
@click.option("--run", "run_ids", multiple=True, metavar="RUN_ID", help="Only this run. May be repeated.")
@click.option("--save", is_flag=True, help="Keep the sums of real traffic in the corpus, beyond the log's end.")
@json_option
def measurements(run_ids: tuple[str, ...], save: bool, as_json: bool) -> None:
    """Sum up benchmarks and real traffic."""
    found = api.measurements_of_runs(run_ids or None)
    if save:
        api.save_measurements(found)
    found += [] if run_ids else [one for one in api.read_measurements() if not one.run_id]
    print_result(found, as_json, _measurements_text)


def _bench_text(measured: "list[api.Measurement]") -> str:
    peak = max(one.peak_memory_bytes or 0 for one in measured)
    memory = f"It took {api.size_text(peak)} of memory. " if peak else ""
    return f"{_summaries_text(measured)}\n{memory}Saved under {api.registry_folder()}."


def _measurements_text(found: "list[api.Measurement]") -> str:
    if not found:
        return "Nothing is measured yet. Try `watchbill fleet bench MODEL`."
    tokens_in, tokens_out = sum(one.tokens_in or 0 for one in found), sum(one.tokens_out or 0 for one in found)
    cost = sum(one.cost_usd or 0 for one in found)
    return f"{_summaries_text(found)}\nTokens: {tokens_in:,} in, {tokens_out:,} out; ${cost:.6f}."


def _summaries_text(measured: "list[api.Measurement]") -> str:
    rows = [
        {
            "system": one.system_id,
            "model": one.model_id,
            "runtime": one.runtime_id,
            "metric": one.metric,
            "median": one.value and f"{one.value:.1f}",
            "runs": one.observed_samples,
            "solo": one.solo_samples,
            "failed": one.failed_samples,
        }
        for one in api.summarise(measured)
    ]
    return table_text(rows, list(rows[0]))


def _estimate_text(estimate: "api.Estimate") -> str:
    work = f"about {estimate.prompt_tokens:,} tokens in and at most {estimate.max_completion_tokens:,} out"
    price = "its speed is not known yet"
    if estimate.seconds is not None:
        price = f"{estimate.seconds:.1f} s and ${estimate.cost_usd:.6f}, at its {estimate.source} speed"
    return f"{estimate.model} on {estimate.node}, {work}: {price}."


COMMANDS = [run, bench, measurements]
