import hashlib
import shutil

import pytest
from msgspec.structs import replace

from watchbill import fleet
from watchbill.base.errors import WatchbillError
from watchbill.fleet.models.source import parse_source
from watchbill.fleet.models.starters import starters
from watchbill.fleet.registry.catalogue import catalogue, runtimes
from watchbill.fleet.registry.traffic import Served, TrafficLog

SKIFF = """\
schema: 1
id: skiff
family: skiff
kind: text
license: {id: mit, open_source: true}
variants:
  - &small
    id: skiff-q4
    name: Skiff
    repo: acme/skiff
    files: ["*Q4*"]
    revision: 1.10
    backends: [cpu]
    download: {value: 5, source: declared}
    working_set: {value: 6, source: declared}
  - {<<: *small, id: skiff-q8, files: ["*Q8*"]}
"""
SERVED = Served(
    version=1,
    time=1e9,
    run_id="r",
    key_id="k",
    system_id="s",
    model_id="acme/Skiff",
    runtime_id="llama-cpp",
    status="ok",
    seconds=2,
    cost_usd=0.5,
    tokens_in=7,
    tokens_out=10,
    tokens_per_second=10,
)


def add_model(text, name="skiff.yaml"):
    path = fleet.registry_folder() / "models" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def test_there_are_three_starters_each_under_5_gb():
    assert [variant.starter for variant in starters()] == [1, 2, 3]
    assert max(variant.download.value for variant in starters()) < 5e9


def test_a_size_that_was_not_seen_says_that_its_download_is_untried():
    unseen = [entry.variant.download for entry in catalogue().values() if not entry.variant.download.checked]
    assert unseen
    assert all("untried" in fact.note for fact in unseen)


def test_spacepilots_registry_loads(shared):
    shutil.copytree(shared / "data/registry", fleet.registry_folder(), copy_function=shutil.copyfile)
    assert catalogue()["minicpm5-2b-bf16"].variant.working_set.value == 5_494_538_240
    assert {"mlx-lm", "llama-cpp"} <= {runtime.id for runtime in runtimes()}
    assert [system.memory_unified for system in fleet.read_systems()] == [True, False]
    speeds = {summary.model_id: summary.solo_median for summary in fleet.summarise(fleet.read_measurements())}
    assert (len(speeds), speeds["minicpm5-2b-bf16"]) == (3, 33.299)
    (run,) = fleet.measurements_of_runs(["9a7f13c969fc4c838f5820c1974fa198"])
    assert (run.tokens_in, run.tokens_out, run.cost_usd) == (24, 3, None)


def test_users_add_models_and_two_variants_of_one_repository_stay_apart():
    assert parse_source("skiff-q8") is None
    add_model("\ufeff" + SKIFF.replace("\n", "\r\n"))
    small, large = parse_source("skiff-q4"), parse_source("SKIFF-Q8")
    assert (small.model_id, small.revision, large.model_id) == ("acme/skiff", "1.10", "acme/skiff:skiff-q8")
    assert parse_source(large.model_id) == large
    assert fleet.subject_of(large.model_id) == "skiff-q8"


@pytest.mark.parametrize(
    ("good", "bad", "cause"),
    [
        ("{value: 5, source: declared}", "5", r"skiff\.yaml:14: .*variants\[0\]\.download"),
        ("schema: 1", "schema: 2", r"skiff\.yaml was written by a later watchbill"),
        (SKIFF, "# To do\n", r"skiff\.yaml is empty"),
        ("1.10", "main", "pins nothing"),
        ("acme/skiff", "../..", r"skiff\.yaml:10: .*repo"),
    ],
)
def test_a_bad_model_file_is_refused_with_its_line(good, bad, cause):
    add_model(SKIFF.replace(good, bad))
    with pytest.raises(WatchbillError, match=cause):
        catalogue()


def test_a_model_file_is_read_as_its_author_meant_it():
    typed = {"true": "Yes", "1.10": "1234567", "value: 5": "value: 5_000", '["*Q4*"]': "", "Skiff": "no"}
    typed |= {"revision": "Revision", "[cpu]": "[CPU]"}
    text = SKIFF
    for clean, written in typed.items():
        text = text.replace(clean, written)
    add_model(text, "SKIFF.YML")
    add_model("not: [a model", "._skiff.yaml")
    entry = catalogue()["skiff-q4"]
    assert entry.license.open_source is True
    assert (entry.variant.revision, entry.variant.download.value) == ("1234567", 5000)
    assert (entry.variant.files, entry.variant.name) == ([], "no")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("attached.yaml", ["detach", "box"]),
        ("members.yaml", ["serve", "--port", "0"]),
        ("invitations.yaml", ["daemon", "--port", "0", "--socket", "s", "--join", f"wb1/{'a' * 65}@127.0.0.1:1"]),
        ("traffic.jsonl", ["measurements", "--save"]),
        ("registry/measurements/new.yaml", ["measurements", "--save"]),
        ("registry/systems/new.yaml", ["doctor"]),
        ("registry/outcomes/new.yaml", ["recommend"]),
    ],
)
def test_a_newer_releases_file_is_refused_and_left_alone(watchbill, name, words):
    path = fleet.registry_folder().parent / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text := '{"version": 2, "schema": 2}')
    refused = watchbill("fleet", *words, status=1)
    assert f"{path} was written by a later watchbill" in refused.stderr + refused.stdout
    assert path.read_text() == text


def test_what_was_parsed_earlier_follows_the_files_and_may_be_damaged(watchbill):
    def listed():
        return {one["catalogue_id"] for one in watchbill("fleet", "list", "--json").json} & {"skiff-q8", "skiff-q9"}

    add_model(SKIFF)
    assert listed() == {"skiff-q8"}
    add_model(SKIFF.replace("q8", "q9"))
    assert listed() == {"skiff-q9"}
    stores = list(fleet.registry_folder().parent.glob(".parsed/*"))
    for store in stores:
        store.write_text("[")
    assert listed() == {"skiff-q9"}
    assert {store.read_text()[0] for store in stores} == {"{"}


def test_a_bad_file_costs_no_second_parsing_of_the_others():
    add_model(SKIFF)
    add_model("id: [", "torn.yaml")
    with pytest.raises(WatchbillError, match=r"torn\.yaml"):
        catalogue()
    assert any("skiff-q8" in store.read_text() for store in fleet.registry_folder().parent.glob(".parsed/*"))


def test_a_run_is_summed_with_what_its_failures_cost():
    log = TrafficLog()
    log.append(SERVED)
    log.append(replace(SERVED, tokens_out=30, tokens_per_second=30))
    log.append(replace(SERVED, status="cancelled", tokens_in=None, tokens_out=None, tokens_per_second=None))
    log.append(replace(SERVED, run_id="mute", tokens_in=None, tokens_out=None, tokens_per_second=None))
    run, mute = fleet.measurements_of_runs()
    assert (run.tokens_in, run.tokens_out, run.value, run.wall_seconds, run.cost_usd) == (14, 40, 20, 6, 1.5)
    assert (mute.tokens_in, mute.tokens_out) == (None, None)
    assert fleet.summarise([run, mute])[0].observed_median == 20


def test_a_run_that_is_saved_twice_and_grows_between_counts_once():
    TrafficLog().append(SERVED)
    (path,) = fleet.save_measurements(fleet.measurements_of_runs())
    digest = hashlib.sha256(path.read_bytes()).hexdigest()[:8]
    assert path.parts[-3:] == ("s", "acme-skiff", f"20010909T014640Z-llama-cpp-{digest}.yaml")
    assert fleet.save_measurements(fleet.measurements_of_runs()) == []
    TrafficLog().append(SERVED)
    fleet.save_measurements(fleet.measurements_of_runs())
    assert [one.cost_usd for one in fleet.read_measurements() + fleet.measurements_of_runs(["r"])] == [1, 1]


def test_the_log_is_bounded_and_survives_a_torn_line(home):
    log = TrafficLog(file_bytes=2000)
    for number in range(100):
        log.append(replace(SERVED, run_id=str(number)))
    with (home / "watchbill/fleet/traffic.jsonl").open("ab") as file:
        file.write(b'\n{"version":1,"ti')
    log.append(replace(SERVED, run_id="100"))
    kept = [int(one.run_id) for one in log.read()]
    assert 5 < len(kept) < 25
    assert kept == list(range(kept[0], 101))
