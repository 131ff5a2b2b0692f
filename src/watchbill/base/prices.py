"""What model calls cost at list prices: the genai-prices table, with the user's `prices.yaml` on top."""

import os
import time
from contextlib import suppress
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec

from watchbill.base.errors import WatchbillError
from watchbill.base.files import write_atomic
from watchbill.base.home import cache, default_config
from watchbill.base.tokens import Tokens

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice

LOCAL_PROVIDERS = frozenset({"fleet", "local", "ollama", "lmstudio", "llama.cpp", "llamacpp", "vllm"})
"""A model that runs on the user's own machine does not cost what a vendor asks for its namesake."""

_LONGEST_NAME = 200  # Each name that is looked up is kept on disk.

Dollars = Annotated[float, msgspec.Meta(ge=0, le=1e9)]


class Rate(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """Dollars for a million tokens. A cache rate that is not given is the rate before it."""

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None
    cache_write_1h: Dollars | None = None
    above: int = -1
    """Holds for prompts of more tokens than this."""
    since: float = 0.0
    """Holds from this time on, in seconds since the epoch."""

    def cost(self, tokens: Tokens, hour_writes: int = 0) -> float:
        read = self.input if self.cache_read is None else self.cache_read
        write = self.input if self.cache_write is None else self.cache_write
        surcharge = 0.0 if self.cache_write_1h is None else self.cache_write_1h - write
        cached = tokens.cache_read * read + tokens.cache_write * write + hour_writes * surcharge
        return (tokens.input * self.input + tokens.output * self.output + cached) / 1e6


class PriceList:
    """The rates of every model, looked up once each."""

    def __init__(self, own: Path, own_version: str) -> None:
        table = find_spec("genai_prices")
        assert table
        assert table.origin
        table_version = _version(table.origin)
        self.version = f"{table_version} {own_version}"
        """Changes whenever a price may have."""
        self._own = _read_own(own) if own_version else {}
        self._known: dict[tuple[str, str | None, str], list[Rate]] = {}
        self._extract = f"prices/v1-{table_version}.json"

    def rate(self, model: str, provider: str | None, prompt_tokens: int, when: float, speed: str = "") -> Rate | None:
        """The rate for a prompt of this length at that time; None for a model without a price.

        `speed` is the level of service in the provider's own word, such as `priority`, `fast` or `flex`.
        """
        rates = self._known.get((model, provider, speed))
        if rates is None:
            rates = self._known[model, provider, speed] = self._look_up(model.lower(), (provider or "").lower(), speed)
        for rate in rates:
            if when >= rate.since and prompt_tokens > rate.above:
                return rate
        return None

    def _look_up(self, model: str, provider: str, speed: str) -> list[Rate]:
        """Newest first, and within one period the longest context first."""
        own = self._own.get(model) or next((rates for name, rates in self._own.items() if fnmatchcase(model, name)), [])
        if own or not 0 < len(model) <= _LONGEST_NAME or provider in LOCAL_PROVIDERS:
            return own
        # The table takes longer to import than a whole rescan takes to run, so the rows in use are kept on disk.
        path, name = cache() / self._extract, f"{provider}/{model}/{speed}"
        extract = {}
        with suppress(OSError, msgspec.DecodeError):
            extract = msgspec.json.decode(path.read_bytes(), type=dict[str, list[Rate]])
        if name not in extract:
            extract[name] = _published_rates(model, provider, speed)
            with suppress(OSError):
                write_atomic(path, msgspec.json.encode(extract))
        return extract[name]


def price_list() -> PriceList:
    """The prices as they stand now. An edit of `prices.yaml` takes effect at once."""
    own = default_config() / "prices.yaml"
    return _price_list(own, _version(own))


def cost_usd(model: str, tokens: Tokens, provider: str | None = None) -> float | None:
    """What one call costs today; None where the model has no known price."""
    rate = price_list().rate(model, provider, tokens.total - tokens.output, time.time())
    return rate.cost(tokens) if rate else None


_price_list = lru_cache(maxsize=1)(PriceList)


def _version(path: str | Path) -> str:
    try:
        status = os.stat(path)
    except FileNotFoundError:
        return ""
    return f"{status.st_size:x}-{status.st_mtime_ns:x}"


def _read_own(path: Path) -> dict[str, list[Rate]]:
    from watchbill.base.yaml_file import read_yaml

    file = read_yaml(path)
    advice = "Give dollars per million tokens, as in `my-model: {input: 0.5, output: 2}`."
    if not isinstance(file.data or {}, dict):
        raise WatchbillError(f"{file.where()}: this is not a list of models and their prices.", advice)
    own = {}
    for model, given in (file.data or {}).items():
        try:
            rates = msgspec.convert(given if isinstance(given, list) else [given], list[Rate], strict=False)
        except msgspec.ValidationError as error:
            raise WatchbillError(f"{file.where([model])}: the price of {model} is wrong: {error}.", advice) from None
        own[str(model).lower()] = _in_order(rates)
    return own


def _in_order(rates: list[Rate]) -> list[Rate]:
    return sorted(rates, key=lambda rate: (rate.since, rate.above), reverse=True)


def _published_rates(model: str, provider: str, speed: str) -> list[Rate]:
    """One rate for each price period and context tier. Discounts by the hour of the day are left out."""
    from genai_prices.types import StartDateConstraint

    info = _find_model(model, provider)
    if info is None:
        return []
    conditions = [price.constraint for price in info.prices] if isinstance(info.prices, list) else []
    conditions += [variant.constraint for variant in info.price_variants or () if speed]
    context = {"service_tier": speed, "speed": speed} if speed else None
    days = [condition.start_date for condition in conditions if isinstance(condition, StartDateConstraint)]
    starts = {0.0, *(datetime(day.year, day.month, day.day, tzinfo=UTC).timestamp() for day in days)}
    noon = 12 * 3600
    periods = {since: info.get_prices(datetime.fromtimestamp(since + noon, UTC), context) for since in starts}
    return _in_order([rate for since, prices in periods.items() for rate in _tiers(prices, since)])


def _find_model(model: str, provider: str) -> "ModelInfo | None":
    """Ask the named provider first, then the model's maker, who may be named in front of it."""
    from genai_prices.data_snapshot import get_snapshot

    maker, _, bare = model.rpartition("/")
    for name, seller in (model, provider), (bare, maker), (bare, ""):
        with suppress(LookupError):
            return get_snapshot().find_provider_model(name, None, seller or None, None)[1]
    return None


def _tiers(prices: "ModelPrice", since: float) -> list[Rate]:
    from genai_prices.types import TieredPrices

    steps: dict[str, dict[int, float]] = {}
    for name in "input", "output", "cache_read", "cache_write", "cache_write_1h":
        price = getattr(prices, f"{name}_mtok")
        if isinstance(price, TieredPrices):
            steps[name] = {-1: float(price.base)} | {tier.start: float(tier.price) for tier in price.tiers}
        elif price is not None:
            steps[name] = {-1: float(price)}
    if "input" not in steps:
        return []

    def rate(above: int) -> Rate:
        given = {name: step[max(start for start in step if start <= above)] for name, step in steps.items()}
        return Rate(**{"output": 0.0} | given, above=above, since=since)

    return [rate(above) for above in {start for step in steps.values() for start in step}]
