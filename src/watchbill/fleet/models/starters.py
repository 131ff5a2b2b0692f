"""The model for a user who has named none."""

from watchbill.base.errors import WatchbillError
from watchbill.fleet.models.progress import OnProgress, size_text
from watchbill.fleet.models.pull import pull_model
from watchbill.fleet.models.store import PulledModel, find_pulled
from watchbill.fleet.registry.catalogue import Variant, catalogue

_ALTERNATIVES = "Set ANTHROPIC_API_KEY or OPENAI_API_KEY, or name another model: see `watchbill fleet list`."


def starters() -> list[Variant]:
    """Best first."""
    ranked = (entry.variant for entry in catalogue().values() if entry.variant.starter)
    return sorted(ranked, key=lambda variant: variant.starter or 0)


def pulled_starter() -> PulledModel | None:
    return next(filter(None, (find_pulled(variant.id) for variant in starters())), None)


def pull_starter(on_progress: OnProgress) -> PulledModel:
    """Pull the best starter that fits this machine's memory and that the hub will give."""
    from watchbill.base.hub import HubRefusalError
    from watchbill.fleet.profile import machine_profile

    limit = machine_profile().memory_limit_bytes
    fitting = [variant for variant in starters() if variant.working_set.value <= limit]
    if not fitting:
        raise WatchbillError(f"No starter model fits the {size_text(limit)} of memory that it may use.", _ALTERNATIVES)
    for variant, following in zip(fitting, [*fitting[1:], None], strict=True):
        try:
            return pull_model(variant.id, on_progress)
        except HubRefusalError as refusal:
            if following:
                on_progress(f"{refusal.cause} Trying {following.repo} instead.", 0, 0)
    refused = ", ".join(variant.repo for variant in fitting)
    raise WatchbillError(f"The hub refused every starter model: {refused}.", _ALTERNATIVES)
