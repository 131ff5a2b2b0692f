"""`watchbill run`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from watchbill.cli.output import json_option, print_result
from watchbill.cli.runtime_options import (
    approver,
    bot_option,
    config_option,
    log_to_stderr,
    model_option,
    spending_options,
)

if TYPE_CHECKING:
    from watchbill.loop import RunResult


@click.command()
@click.argument("task")
@click.option("--verify", metavar="CMD", help="The check that must pass, or '' for none.  [default: the repo's tests]")
@bot_option
@model_option
@click.option("--provider", default="", metavar="ID", help="litellm, anthropic, openai, or fleet for a local model.")
@click.option("--tries", type=click.IntRange(1, 20), default=3, show_default=True, metavar="N", help="Tries to pass.")
@click.option("--class", "task_class", default="general", metavar="NAME", help="The kind of task, for `grade rates`.")
@spending_options
@config_option
@json_option
def run(
    task: str,
    verify: str | None,
    bot_id: str,
    model: str,
    provider: str,
    tries: int,
    task_class: str,
    max_usd: float | None,
    max_tokens: int | None,
    yes: bool,
    config: Path | None,
    as_json: bool,
) -> None:
    """Have a bot do TASK in this git repo, and prove it.

    The check runs before and after the work, in a sandbox. Changes stay uncommitted, and a handoff is left in
    .seedrop/. The exit status is 0 only if the verdict is passed or none.

    \b
      watchbill run "Fix the date parser" --verify "pytest -q"
    """
    from watchbill.agents import Settings
    from watchbill.base.http_server import run_async
    from watchbill.cli.turn_progress import TurnProgress
    from watchbill.loop import run_task

    log_to_stderr(progress=sys.stderr.isatty())
    with TurnProgress(previews=True) as progress:
        result = run_async(
            run_task(
                task,
                verify=verify,
                bot_id=bot_id,
                model=model,
                provider_id=provider,
                task_class=task_class,
                tries=tries,
                max_usd=max_usd,
                max_tokens=max_tokens,
                settings=Settings.load(config),
                approve=approver(yes),
                on_event=progress,
            )
        )
    print_result(result, as_json, _report)
    sys.exit(0 if result.succeeded else 1)


def _report(result: "RunResult") -> str:
    rows = [("Verdict", result.verdict)]
    for receipt in result.receipts[:3]:
        rows += [("Receipt", receipt.command), *(("", line) for line in receipt.excerpt.splitlines())]
        rows.append(("", f"{receipt.path}:{receipt.line}"))
    if result.passed_before:
        rows.append(("Note", "The check already passed before the work, so it does not prove that the task was done."))
    if not result.check and not result.succeeded:
        rows.append(("Note", "There was no check. With --verify CMD, the bot works until that command passes."))
    rows += [("Unbacked", f"The bot's claim is not backed. {reason}") for reason in dict.fromkeys(result.unbacked)]
    if result.model_reason:
        rows.append(("Model", result.model_reason))
    unpriced = "your machines' time" if result.provider == "fleet" else "price unknown"
    cost = unpriced if result.cost_usd is None else f"${result.cost_usd:.4f}"
    yours = result.earlier_versions.items()
    rows += [
        ("Changed", ", ".join(result.changed_files) or "nothing"),
        *(("Before", f"{path} had uncommitted work: git show {name[:12]}") for path, name in yours),
        ("Cost", f"{cost} ({result.tokens.total:,} tokens on {result.model})"),
        ("More", f"watchbill grade show {result.session_id}"),
        ("", "watchbill view context"),
    ]
    return "\n".join([result.reply, "", *(f"{label:<9}{text}" for label, text in rows)]).lstrip("\n")
