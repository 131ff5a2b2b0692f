"""Running totals in the database, which every worker adds to."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from typing import NamedTuple

import msgspec

from watchbill.agents.database.connection import Database, DatabaseError, Row
from watchbill.base.background import in_background

log = logging.getLogger(__name__)

_GATHER_SECONDS = 1

# Rows are locked in one order, so that two workers cannot deadlock.
_ADD = """
INSERT INTO spending SELECT * FROM json_populate_recordset(NULL::spending, %(rows)s::json) ORDER BY scope, name, span
ON CONFLICT (scope, name, span) DO UPDATE SET
    usd = spending.usd + excluded.usd,
    tokens = spending.tokens + excluded.tokens,
    unpriced_tokens = spending.unpriced_tokens + excluded.unpriced_tokens
RETURNING scope, name, span, usd::float, tokens, unpriced_tokens
"""

_READ = """
SELECT scope, name, span, spending.usd::float, spending.tokens, spending.unpriced_tokens
FROM spending JOIN json_populate_recordset(NULL::spending, %(rows)s::json) wanted USING (scope, name, span)
"""


class Account(NamedTuple):
    scope: str
    """`bot`, `model`, `all` or `unattended`."""
    name: str
    span: str
    """A day, a month, or `run:` and a run's id."""


class Spend(msgspec.Struct, frozen=True):
    usd: float = 0
    tokens: int = 0
    unpriced_tokens: int = 0
    """Those of `tokens` that `usd` leaves out, because their model has no known price."""

    @classmethod
    def of(cls, tokens: int, usd: float | None) -> "Spend":
        return cls(0, tokens, tokens) if usd is None else cls(usd, tokens)

    def charged(self, unknown_price: float) -> float:
        """What it counts as against a cap in money, given the price of a million unpriced tokens."""
        return round(self.usd + self.unpriced_tokens * unknown_price / 1e6, 9)

    def __add__(self, other: "Spend") -> "Spend":
        return Spend(self.usd + other.usd, self.tokens + other.tokens, self.unpriced_tokens + other.unpriced_tokens)

    def __sub__(self, other: "Spend") -> "Spend":
        return self + Spend(-other.usd, -other.tokens, -other.unpriced_tokens)


class Ledger:
    """What no cap depends on is gathered for a second, so that it adds no statement to a turn."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._gathered: dict[Account, Spend] = defaultdict(Spend)
        self._due = asyncio.Event()

    @asynccontextmanager
    async def kept(self) -> AsyncIterator[None]:
        try:
            async with in_background(self._keep()):
                yield
        finally:
            await self.flush()

    def note(self, accounts: Iterable[Account], spend: Spend) -> None:
        """Add to the totals soon."""
        for account in accounts:
            self._gathered[account] += spend
        self._due.set()

    async def add(self, accounts: Iterable[Account], spend: Spend) -> dict[Account, Spend]:
        """Add to the totals now, with this process's gathered share of them. Gives the new totals."""
        gathered = {account: self._gathered.pop(account, Spend()) for account in accounts}
        try:
            return await self._write({account: earlier + spend for account, earlier in gathered.items()})
        except DatabaseError:
            self._gather_again(gathered)
            raise

    async def flush(self) -> None:
        gathered, self._gathered = self._gathered, defaultdict(Spend)
        self._due.clear()
        try:
            await self._write(gathered)
        except DatabaseError as error:
            log.warning("%s", error)
            self._gather_again(gathered)

    async def read(self, accounts: Iterable[Account]) -> dict[Account, Spend]:
        await self.flush()
        return _totals(await self._database.rows(_READ, _as_rows(dict.fromkeys(accounts, Spend()))))

    def _gather_again(self, gathered: Mapping[Account, Spend]) -> None:
        for account, spend in gathered.items():
            self.note([account], spend)

    async def _write(self, amounts: Mapping[Account, Spend]) -> dict[Account, Spend]:
        """A cancelled turn must not take with it what others had gathered."""
        return _totals(await asyncio.shield(self._database.rows(_ADD, _as_rows(amounts))) if amounts else [])

    async def _keep(self) -> None:
        while await self._due.wait():
            await asyncio.sleep(_GATHER_SECONDS)
            await self.flush()


def _as_rows(amounts: Mapping[Account, Spend]) -> dict[str, str]:
    rows = [account._asdict() | msgspec.structs.asdict(spend) for account, spend in amounts.items()]
    return {"rows": msgspec.json.encode(rows).decode()}


def _totals(rows: list[Row]) -> dict[Account, Spend]:
    return defaultdict(Spend, {Account(*row[:3]): Spend(*row[3:]) for row in rows})
