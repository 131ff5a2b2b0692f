"""What `auto` with escalation costs, beside always using the strongest model: python -m tests.loop.closing.simulation

Each task has a difficulty, and a model solves exactly the tasks below its skill. So a second model never gets lucky
where a stronger one would fail, and both ways verify the same tasks only if escalation reaches the strongest.
"""

import random
from statistics import mean
from typing import NamedTuple

from watchbill.fleet import Outcomes
from watchbill.loop.auto import choose

TRIAL_TASKS = 20
TASKS = 1000
COST_OF_FAILING = 2
"""A failed attempt has used its retries."""


class Known(NamedTuple):
    name: str
    skill: float
    usd: float

    def attempt(self, difficulty):
        verified = difficulty < self.skill
        return verified, self.usd * (1 if verified else COST_OF_FAILING)


CASES = {
    "far apart in price": [Known("small", 0.6, 0.02), Known("medium", 0.8, 0.10), Known("large", 0.9, 0.50)],
    "close in price": [Known("small", 0.6, 0.10), Known("medium", 0.8, 0.30), Known("large", 0.9, 0.50)],
    "close in price, hard tasks": [Known("small", 0.3, 0.10), Known("medium", 0.4, 0.30), Known("large", 0.8, 0.50)],
}


def climb(ladder, difficulties):
    """The number verified, and the cost."""
    verified = cost = 0
    for difficulty in difficulties:
        for model in ladder:
            passed, usd = model.attempt(difficulty)
            verified, cost = verified + passed, cost + usd
            if passed:
                break
    return verified, cost


def simulate(models, seed):
    """`auto`'s cost, its trial included, as a share of the strongest model's; and the number that each verified."""
    chance = random.Random(seed)
    trial, work = ([chance.random() for _ in range(count)] for count in (TRIAL_TASKS, TASKS))
    tried = {model.name: climb([model], trial) for model in models}
    rows = [Outcomes(model=name, n=TRIAL_TASKS, verified=won, cost_usd=usd) for name, (won, usd) in tried.items()]
    first = list(tried).index(choose(rows, 0).row.model)
    (by_auto, auto_cost), (by_strongest, strongest_cost) = climb(models[first:], work), climb(models[-1:], work)
    return (auto_cost + sum(row.cost_usd for row in rows)) / strongest_cost, by_auto, by_strongest


if __name__ == "__main__":
    for case, models in CASES.items():
        shares = [simulate(models, seed)[0] for seed in range(100)]
        print(f"{case}: mean {mean(shares):.2f}, from {min(shares):.2f} to {max(shares):.2f}")
