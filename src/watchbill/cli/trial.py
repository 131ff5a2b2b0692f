"""`watchbill trial`."""

import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from watchbill.cli.outcome_table import outcome_table
from watchbill.cli.output import json_option, print_result, warn
from watchbill.cli.runtime_options import approver, bot_option, config_option, log_to_stderr, spending_options
from watchbill.cli.table import table_text

if TYPE_CHECKING:
    from watchbill.loop import TrialResult


@click.command()
@click.argument("tasks", metavar="TASKS.yaml", type=click.Path(path_type=Path))
@click.option("--models", required=True, metavar="A,B,C", help="The models to compare.")
@bot_option
@click.option("--jobs", type=click.IntRange(1, 32), default=2, show_default=True, metavar="N", help="Attempts at once.")
@spending_options
@config_option
@json_option
def trial(
    tasks: Path,
    models: str,
    bot_id: str,
    jobs: int,
    max_usd: float | None,
    max_tokens: int | None,
    yes: bool,
    config: Path | None,
    as_json: bool,
) -> None:
    """Try your own tasks on several models, and see what a verified outcome costs on each.

    Each attempt has a throw-away worktree of this repo. The caps are for the whole trial. If it stops early, the same
    command goes on with it. TASKS.yaml reads:

    \b
      tasks:
        - prompt: Make add() add.
          verify: pytest -q tests/test_calc.py
          protect: [tests]
    """
    from watchbill.agents import Settings
    from watchbill.base.http_server import run_async
    from watchbill.loop import run_trial

    log_to_stderr(progress=sys.stderr.isatty())
    result = run_async(
        run_trial(
            tasks,
            [name.strip() for name in models.split(",") if name.strip()],
            bot_id=bot_id,
            max_usd=max_usd,
            max_tokens=max_tokens,
            jobs=jobs,
            settings=Settings.load(config),
            approve=approver(yes),
            on_warning=warn,
            on_progress=warn if sys.stderr.isatty() else lambda text: None,
        )
    )
    print_result(result, as_json, _report)
    if shortfalls := _shortfalls(result):
        warn("\n".join(shortfalls))
        sys.exit(1)


def _report(result: "TrialResult") -> str:
    if not result.models:
        return "No attempt was finished."
    models = list(dict.fromkeys(attempt.model for attempt in result.attempts))
    verdicts: dict[str, dict[str, object]] = {}
    for attempt in result.attempts:
        verdicts.setdefault(attempt.task, {"task": attempt.task})[attempt.model] = attempt.verdict
    advice = "`watchbill feed` lets `model: auto` and `fleet recommend` use these."
    return "\n\n".join(
        [table_text(verdicts.values(), ["task", *models]), outcome_table(result.models, ["model"]), advice]
    )


def _shortfalls(result: "TrialResult") -> list[str]:
    lines = [f"The task {refusal.task} was refused: {refusal.reason}" for refusal in result.refused]
    reasons = Counter((one.model, (one.error or "").partition("\n")[0]) for one in result.unfinished)
    lines += [f"Not finished, and not counted: {n} on {model}. {reason}" for (model, reason), n in reasons.items()]
    return lines + ["Mend that, or raise --max-usd or --max-tokens. The same command then goes on."] * bool(reasons)
