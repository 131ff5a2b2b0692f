"""Real processes racing and dying. `FULL_SIZE=1` runs 200 rounds and 8,000 messages instead of the quick form."""

import multiprocessing
import os
import random
import time
import uuid

import pytest

from watchbill.base.errors import ConflictError
from watchbill.coord import Space, WorkspaceView

FULL_SIZE = bool(os.environ.get("FULL_SIZE"))
RIVALS, ROUNDS = 16, 200 if FULL_SIZE else 5
POSTERS, MESSAGES = 8, 1000 if FULL_SIZE else 50

processes = multiprocessing.get_context("fork")


def race(attempt):
    """Each rival tries once a round, all released together. Gives who won each round."""
    barrier, won = processes.Barrier(RIVALS), processes.Array("b", RIVALS * ROUNDS)

    def compete(rival):
        for round in range(ROUNDS):
            barrier.wait(60)
            try:
                attempt(f"agent-{rival}", round)
                won[round * RIVALS + rival] = 1
            except ConflictError:
                pass

    rivals = [processes.Process(target=compete, args=[rival]) for rival in range(RIVALS)]
    for rival in rivals:
        rival.start()
    for rival in rivals:
        rival.join()
    assert [rival.exitcode for rival in rivals] == [0] * RIVALS
    return [[f"agent-{rival}" for rival in range(RIVALS) if won[round * RIVALS + rival]] for round in range(ROUNDS)]


def test_exactly_one_process_gets_a_lease(alice):
    spellings = ["r{}/a.py", "./r{}/a.py", "r{}", "r{}/*.py"]

    def claim(agent, round):
        WorkspaceView.open(alice.root, agent).leases.claim(spellings[int(agent[6:]) % 4].format(round), "race")

    assert race(claim) == [[lease.owner] for lease in alice.leases.all()]


def test_exactly_one_process_gets_a_task(alice):
    ids = [alice.tasks.create(f"Task {round}").id for round in range(ROUNDS)]
    winners = race(lambda agent, round: WorkspaceView.open(alice.root, agent).tasks.claim(ids[round]))
    assert winners == [[alice.tasks.get(id).owner] for id in ids]


def test_simultaneous_joins_make_one_space_and_lose_no_member(tmp_path):
    race(lambda agent, round: Space.open(f"room {round}", tmp_path, passport_id=agent))
    metas = Space.open("room 0", tmp_path, passport_id="agent-0").store.list_space_metas()
    assert [len(meta.members) for meta in metas] == [RIVALS] * ROUNDS


@pytest.mark.parametrize("with_request_ids", [False, True])
def test_every_acknowledged_message_survives_kill_9_once_and_in_order(tmp_path, with_request_ids):
    """A poster that is killed is started again. With request ids it repeats the post that it never heard back of."""
    reader = Space.open("room", tmp_path, passport_id="reader")
    tried = processes.RawArray("i", POSTERS)
    acknowledged = processes.RawArray("b", POSTERS * MESSAGES)

    def post(poster):
        space = Space.open("room", tmp_path, passport_id=f"p{poster}")
        for number in range(max(tried[poster] - with_request_ids, 0), MESSAGES):
            tried[poster] = number + 1
            request_id = str(uuid.UUID(int=number)) if with_request_ids else None
            space.post_with_receipt(f"{poster} {number} {'x' * (number % 7) * 2000}", request_id=request_id)
            acknowledged[poster * MESSAGES + number] = 1

    def start(poster):
        process = processes.Process(target=post, args=[poster])
        process.start()
        return process

    chance, running, seen, cursor, kills = random.Random(1), [start(n) for n in range(POSTERS)], [], "0", 0
    while alive := [poster for poster in range(POSTERS) if running[poster].is_alive()]:
        victim = chance.choice(alive)
        running[victim].kill()
        running[victim].join()
        running[victim], kills = start(victim), kills + 1
        page = reader.read(after=cursor)
        seen, cursor = seen + page.messages, page.cursor
        time.sleep(chance.uniform(0.01, 0.05))
    assert [process.exitcode for process in running] == [0] * POSTERS
    assert seen + reader.messages(after=cursor) == reader.messages()
    posted = [tuple(map(int, message.content.split()[:2])) for message in reader.messages()]
    assert len(set(posted)) == len(posted)
    assert {divmod(index, MESSAGES) for index, was in enumerate(acknowledged) if was} <= set(posted)
    assert sorted(posted, key=lambda pair: pair[0]) == sorted(posted)
    assert len(posted) >= POSTERS * MESSAGES - (0 if with_request_ids else kills)
    print(f"{len(posted)} messages, {kills} kills")
