import hashlib
import os
import subprocess
import threading
from resource import RLIMIT_FSIZE, setrlimit

import pytest

from tests.fleet.hub import COMMIT, TOKENIZER, gguf_file, llama_repo
from tests.fleet.processes import eventually
from watchbill import fleet
from watchbill.base.errors import ConflictError, NotFoundError
from watchbill.fleet.models.store import pulled_models

REPO = "acme/Skiff-GGUF"
PULL = ["watchbill", "fleet", "pull", REPO]


@pytest.fixture
def weights(hub, tmp_path):
    data = gguf_file(tmp_path)
    hub.repos[REPO] = {"skiff-Q4_K_M.gguf": data, "skiff-Q8_0.gguf": b"not this one", "README.md": b""}
    return data


@pytest.fixture
def gate(hub):
    """Downloads stall after 100,000 bytes, until this is set."""
    opened = threading.Event()

    def deliver(data):
        yield data[:100_000]
        opened.wait(60)
        yield data[100_000:]

    hub.deliver = deliver
    yield opened
    opened.set()


def pulled():
    return [model.id for model in pulled_models()]


def stored(cache):
    (path,) = cache.rglob("*.gguf")
    return path.read_bytes()


def test_a_model_is_pulled_once_listed_and_removed(watchbill, hub, weights, cache):
    result = watchbill("fleet", "pull", REPO, "--json").json
    assert result == {"id": REPO, "revision": COMMIT, "size_bytes": len(weights)}
    assert stored(cache) == weights

    assert fleet.pull_model(f"https://huggingface.co/{REPO.upper()}", print).id == REPO
    assert hub.downloads == [("skiff-Q4_K_M.gguf", 0)]
    listed = watchbill("fleet", "list", "--json").json[0]
    assert (listed["id"], listed["state"], listed["context_window"]) == (REPO, "pulled", 16_384)

    assert watchbill("fleet", "remove", REPO, "--json").json["freed_bytes"] >= len(weights)
    assert pulled() == []
    with pytest.raises(NotFoundError):
        fleet.remove_model(REPO)


def test_a_newer_releases_model_is_not_pulled_over(watchbill, hub, weights, cache):
    manifest = cache / "models/acme+skiff-gguf/model.json"
    manifest.parent.mkdir(parents=True)
    manifest.write_text('{"version": 2}')
    assert "later watchbill" in watchbill(*PULL[1:], status=1).stderr
    assert (manifest.read_text(), hub.downloads, pulled()) == ('{"version": 2}', [], [])


def test_a_connection_that_keeps_breaking_is_resumed(watchbill, hub, weights, cache):
    hub.deliver = lambda data: [data[:150_000]]
    watchbill(*PULL[1:])
    assert [start for _, start in hub.downloads] == [0, 150_000, 300_000]
    assert stored(cache) == weights


@pytest.mark.parametrize("honours_ranges", [True, False])
def test_a_killed_pull_goes_on_where_it_was(watchbill, hub, weights, cache, gate, honours_ranges):
    with subprocess.Popen(PULL) as first:
        eventually(lambda: any(path.stat().st_size for path in cache.rglob("*.part")))
        with pytest.raises(ConflictError, match="is being pulled"):
            fleet.remove_model(REPO)
        first.kill()
    assert pulled() == []

    gate.set()
    hub.honours_ranges = honours_ranges
    watchbill(*PULL[1:])
    assert (hub.downloads[-1][1] > 0) == honours_ranges
    assert stored(cache) == weights


def test_two_pulls_at_once_download_once(hub, weights, cache, gate):
    def open_the_gate_on_seeing_the_others_progress(message, done, total):
        assert message.endswith("in another process")
        if total == len(weights):
            gate.set()

    with subprocess.Popen(PULL) as first:
        eventually(lambda: hub.downloads)
        model = fleet.pull_model(REPO, open_the_gate_on_seeing_the_others_progress)
    assert gate.is_set()
    assert (first.returncode, model.id, len(hub.downloads)) == (0, REPO, 1)
    assert stored(cache) == weights


def test_a_damaged_download_is_thrown_away(watchbill, hub, weights, cache):
    hub.deliver = lambda data: [data[:-1], b"?"]
    assert "checksum" in watchbill(*PULL[1:], status=1).stderr
    assert pulled() == []
    assert not list(cache.rglob("*.part"))


def test_what_a_power_cut_spoiled_is_fetched_again(watchbill, hub, weights, cache):
    checksum = hashlib.sha256(weights).hexdigest()
    for draft in (checksum, "of-older-weights"):
        (folder := cache / "models/acme+skiff-gguf/draft" / draft).mkdir(parents=True)
        (folder / f"{checksum}.part").write_bytes(bytes(1000))
    (folder.parent / ".DS_Store").touch()
    watchbill(*PULL[1:])
    assert ([start for _, start in hub.downloads], stored(cache)) == ([1000, 0], weights)
    assert not folder.parent.exists()

    os.truncate(next(cache.rglob("*.gguf")), 1000)
    assert pulled() == []
    watchbill(*PULL[1:])
    assert stored(cache) == weights


def test_a_disk_that_fills_is_named_and_what_was_fetched_is_kept(watchbill, hub, weights, cache):
    full = subprocess.run(PULL, preexec_fn=lambda: setrlimit(RLIMIT_FSIZE, (200_000,) * 2), capture_output=True)
    assert (full.returncode, full.stderr.decode()) == (1, f"error: {cache}/models/acme+skiff-gguf: File too large.\n")
    hub.busy_for = 1
    watchbill(*PULL[1:])
    assert (hub.downloads[-1][1], stored(cache)) == (200_000, weights)


def test_a_refusal_names_the_model_and_the_next_step(watchbill, hub):
    cause, next_step = watchbill("fleet", "pull", "acme/secret", status=1).stderr.splitlines()
    assert "refused acme/secret (HTTP 403" in cause
    assert "HF_TOKEN" in next_step


def test_a_hub_that_is_down_is_named(watchbill, hub):
    hub.shutdown()
    hub.server_close()
    assert f"from {hub.url} failed" in watchbill(*PULL[1:], status=1).stderr


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (llama_repo(model_type="gpt2"), "architecture is gpt2"),
        (llama_repo(tokenizer=TOKENIZER | {"pre_tokenizer": {"type": "Metaspace"}}), "its tokenizer"),
        ({"pytorch_model.bin": b"", "config.json": b"{}"}, "neither GGUF files nor safetensors"),
    ],
)
def test_what_cannot_be_converted_is_refused_before_its_weights_are_fetched(watchbill, hub, files, cause):
    hub.repos["acme/other"] = files
    assert cause in watchbill("fleet", "pull", "acme/other", status=1).stderr
    assert all(name.endswith(".json") for name, _ in hub.downloads)


def test_a_file_that_only_looks_like_gguf_is_refused(watchbill, hub, weights):
    assert "cannot be used" in watchbill("fleet", "pull", f"{REPO}:q8_0", status=1).stderr
    assert pulled() == []


@pytest.mark.parametrize("name", ["", "..", "../..", "a/..", "/etc/passwd", "a/b/c", "qwen3-4"])
def test_a_name_that_is_no_model_touches_nothing(cache, name):
    with pytest.raises(NotFoundError, match="neither a catalogue id"):
        fleet.pull_model(name, print)
    with pytest.raises(NotFoundError):
        fleet.remove_model(name)
    assert not cache.exists()
