from datetime import UTC, datetime

import gguf
import pytest
from msgspec.structs import replace

from watchbill import fleet
from watchbill.base.errors import NotFoundError
from watchbill.fleet.models.header import describe
from watchbill.fleet.placement.memory import Shape
from watchbill.fleet.placement.ranking import ranked_places
from watchbill.fleet.registry.experience import Experience

GB = 10**9
SKIFF = Shape(weights_bytes=10 * GB, kv_bytes_per_token=100_000, trained_context=100_000)


def node(name, memory_gb=64, vram_gb=0, used_gb=0, state="ready", offers=()):
    backend = "cuda" if vram_gb else "cpu"
    profile = fleet.Profile(name, "s", "chip", [], backend, "", "", 8, 8, 0, memory_gb * GB, vram_gb * GB, 0)
    return fleet.Node(
        key_id=name,
        name=name,
        state=state,
        profile=profile,
        context_limit=10_000,
        parallel=2,
        memory_used_bytes=used_gb * GB,
        offers=list(offers),
    )


def having(name, speed=None, warm=True, answers=True, requests=0, peaks=None, **machine):
    offer = fleet.Offer(
        model="acme/skiff",
        kind="text",
        runtime="llama-cpp",
        system_id="s",
        context_window=10_000,
        shape=SKIFF,
        state="loaded" if warm else "cold",
        requests=requests,
        answers=answers,
        experience=Experience(speed, peak_memory=peaks or {}),
    )
    return node(name, offers=[offer], **machine)


def picture(*nodes):
    return fleet.Picture(1, datetime.now(UTC), True, list(nodes))


@pytest.mark.parametrize(
    ("machine", "context", "verdict", "slots"),
    [
        ({}, None, "fits", 2),
        ({"memory_gb": 13}, None, "tight", 1),
        ({"memory_gb": 13}, 50_000, "wont_fit", 1),
        ({"used_gb": 60}, None, "evicts", 1),
        ({"vram_gb": 8}, None, "spills", 1),
        ({"vram_gb": 24, "used_gb": 20}, None, "evicts", 1),
        ({}, 200_000, "blocked", None),
        ({"state": "unreachable"}, None, "unknown", None),
    ],
)
def test_fit_counts_the_context_and_what_is_loaded(machine, context, verdict, slots):
    plan = fleet.plan_model("acme/skiff", picture(having("a", warm=False, **machine)), context)
    (placement,) = plan.placements
    assert (placement.verdict, placement.slots) == (verdict, slots)
    assert plan.selected == ("a" if placement.can_run else None)


def test_a_plan_marks_each_figure_and_says_why_not_elsewhere():
    nodes = node("small", memory_gb=4), node("empty"), having("box", speed=30, peaks={20_000: 13 * GB})
    box, empty, small = fleet.plan_model("acme/skiff", picture(*nodes)).placements
    assert (box.memory_bytes, box.tokens_per_second) == (
        fleet.Figure(13 * GB, "measured"),
        fleet.Figure(30, "measured"),
    )
    assert (empty.state, empty.memory_bytes.source, empty.tokens_per_second.source) == ("absent", *["estimated"] * 2)
    assert empty.kv_cache_bytes.value == 2 * GB
    assert "8.1 GB more than the 4.0 GB" in small.reason
    with pytest.raises(NotFoundError, match="qwen3-4b"):
        fleet.plan_model("qwen3-4", picture(*nodes))


@pytest.mark.parametrize(
    ("loser", "winner", "home"),
    [
        ({"speed": 99, "warm": False}, {"speed": 1}, None),
        ({"speed": 10}, {"speed": 20}, None),
        ({"speed": 20, "requests": 2}, {"speed": 10}, None),
        ({"speed": 99}, {"speed": 1, "requests": 5}, "winner"),
        ({"state": "unreachable"}, {"warm": False}, "loser"),
        ({"speed": 99, "warm": False, "memory_gb": 4}, {"speed": 1, "warm": False}, None),
    ],
)
def test_requests_go_to_the_warm_then_the_fast_and_idle_and_conversations_stay(loser, winner, home):
    places = ranked_places([having("loser", **loser), having("winner", **winner)], "ACME/skiff", home)
    assert [place.node.name for place in places] == ["winner", "loser"]


def test_the_largest_model_that_is_fast_enough_is_recommended():
    def ids(*nodes):
        return [one.catalogue_id for one in fleet.recommend_models(picture(*nodes))]

    laptop = node("laptop", memory_gb=30)
    assert ids(laptop)[0] == "qwen3-30b-a3b"
    assert ids(laptop).index("llama-3.1-8b") < ids(laptop).index("qwen3-32b")
    assert ids(laptop, node("box", memory_gb=200, vram_gb=160))[0] == "qwen3-235b-a22b"
    assert ids(replace(laptop, state="unreachable")) == []


@pytest.mark.parametrize(
    ("settings", "kv_bytes"),
    [
        ({"block_count": 30, "embedding_length": 576, "attention.head_count": 9, "attention.head_count_kv": 3}, 23_040),
        (
            {
                "block_count": 2,
                "attention.head_count_kv": [0, 8],
                "attention.key_length": 8,
                "attention.value_length": 4,
            },
            192,
        ),
        (
            {
                "block_count": 61,
                "attention.key_length_mla": 192,
                "attention.kv_lora_rank": 512,
                "rope.dimension_count": 64,
            },
            70_272,
        ),
    ],
)
def test_the_cache_of_a_token_follows_the_files_kind_of_attention(tmp_path, settings, kv_bytes):
    writer = gguf.GGUFWriter(tmp_path / "a.gguf", "any")
    for name, value in (settings | {"context_length": 512}).items():
        (writer.add_array if isinstance(value, list) else writer.add_uint32)(f"any.{name}", value)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    assert describe("a/b", "c", [tmp_path / "a.gguf"]).kv_bytes_per_token == kv_bytes


def test_a_server_that_hangs_is_tried_last():
    nodes = [having("hung", speed=100, answers=False), having("slow", speed=1, warm=False)]
    assert [place.node.name for place in ranked_places(nodes, "acme/skiff")] == ["slow", "hung"]
    assert [one.verdict for one in fleet.plan_model("acme/skiff", picture(*nodes)).placements] == ["fits", "unknown"]
