import asyncio
import subprocess
import sys

import pytest

from bench.retrieval import recall
from watchbill.agents.providers.model import ToolSchema
from watchbill.agents.retrieval import encoder
from watchbill.agents.retrieval.records import Document

pytestmark = pytest.mark.anyio

TIDES = Document("skill:tides", "Tides", "# Springs\nThe moon pulls hardest.\n\n# Neaps\nThe range is smallest.")
KNOTS = Document("skill:knots", "Knots", "A bowline makes a fixed loop.")
BOTH = [TIDES, KNOTS]


def keys(hits):
    return [hit.key for hit in hits]


def warnings(caplog):
    return [record.getMessage() for record in caplog.records if "retrieval" in record.name]


async def test_the_local_model_finds_by_meaning_what_shares_no_word(opened):
    async with opened(embedding_wait=300) as retrieval:
        [hit] = await retrieval.search(BOTH, "lunar gravity")
        assert (hit.key, hit.title, hit.heading) == ("skill:tides", "Tides", "Springs")
        assert hit.text == "# Springs\nThe moon pulls hardest."
        assert hit.similarity > 0.3
        assert await retrieval.search(BOTH, "quarterly tax return") == []


async def test_recall_on_the_labelled_set_does_not_fall(database, monkeypatch):
    monkeypatch.setenv("WATCHBILL_TOOL_RETRIEVAL_THRESHOLD", "0")
    monkeypatch.setenv("WATCHBILL_EMBEDDING_WAIT", "300")
    shares, _ = await recall()
    assert min(shares["tuning", 5], shares["held-out", 5]) >= 0.82


async def test_only_what_changed_is_embedded_again_even_after_a_restart(opened, embeddings):
    async with opened() as retrieval:
        await retrieval.search(BOTH, "moon")
        assert len(embeddings.texts) == 4
        await retrieval.search(BOTH, "moon")
        assert len(embeddings.texts) == 4
    edited = Document(TIDES.key, TIDES.title, TIDES.text.replace("smallest", "least"))
    async with opened() as retrieval:
        [hit] = await retrieval.search([edited, KNOTS], "range")
    assert hit.text.endswith("least.")
    assert embeddings.texts[4:] == ["range", "Tides: Neaps: # Neaps\nThe range is least."]


async def test_a_search_sees_only_the_documents_that_it_is_given(retrieval):
    assert keys(await retrieval.search(BOTH, "bowline")) == ["skill:knots"]
    assert await retrieval.search([TIDES], "bowline") == []


async def test_top_k_threshold_and_one_passage_for_each_document(retrieval):
    assert len(await retrieval.search(BOTH, "anything", threshold=-1)) == 3
    assert len(await retrieval.search(BOTH, "anything", top_k=1, threshold=-1)) == 1
    assert len(await retrieval.search(BOTH, "anything", threshold=-1, per_document=1)) == 2
    assert keys(await retrieval.search(BOTH, "bowlines", threshold=1)) == ["skill:knots"]


async def test_without_hybrid_search_words_do_not_count(opened, embeddings):
    embeddings.synonyms = {"noose": "loop"}
    async with opened(hybrid_search_enabled=False) as retrieval:
        assert await retrieval.search(BOTH, "bowlines") == []
        assert keys(await retrieval.search(BOTH, "a noose")) == ["skill:knots"]


async def test_a_tool_is_found_by_its_parameters_however_odd_its_schema(retrieval):
    properties = {"operation": {"enum": ["mkdir", 3], "description": None}, "anything": True}
    tools = [ToolSchema("file", "", {"properties": properties}), ToolSchema("clock", "The time.", {"properties": []})]
    assert keys(await retrieval.search(map(Document.of_tool, tools), "mkdir")) == ["tool:file"]


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("call os.path.join here", "join"),
        ("def parseInvoiceLines", "invoice"),
        ("see src/billing/tax_rate.py", "billing"),
        ("Café Zürich", "zurich"),
        ("Привет, мир", "ПРИВЕТ"),
        ("明天的天气很好", "天气"),
        ("NUL \0 and \ud83d beside a walrus", "walrus \0 \ud83d"),
        ("it's a walrus", "walrus' & !(x | \\ %s :*); DROP TABLE passages --"),
        ("x" * 5000 + " walrus", "walrus " + "y" * 100_000),
    ],
    ids=lambda value: ascii(value[:12]),
)
async def test_words_alone_find_text_as_people_write_it(opened, text, query):
    async with opened(embedding_model="none") as retrieval:
        assert keys(await retrieval.search([Document("it", "", text), *BOTH], query)) == ["it"]


async def test_a_rare_word_outweighs_a_common_one(opened):
    common = [Document(f"common{number}", "", "boat boat boat") for number in range(10)]
    async with opened(embedding_model="none") as retrieval:
        assert keys(await retrieval.search([*common, Document("rare", "", "keel")], "boat keel"))[0] == "rare"


async def test_nothing_to_search_gives_nothing(retrieval, embeddings):
    assert await retrieval.search([], "moon") == await retrieval.search(BOTH, " \n") == embeddings.texts == []
    assert await retrieval.search([Document("blank", "Blank", "\n")], "moon") == []


@pytest.mark.parametrize(
    ("change", "space"),
    [({"embedding_model": "other"}, "litellm/other@384"), ({"embedding_dimensions": 128}, "litellm/sum@128")],
)
async def test_changing_the_model_embeds_everything_again(opened, embeddings, stored, change, space):
    embeddings.synonyms = {"noose": "loop"}
    for settings in ({}, change):
        async with opened(**settings) as retrieval:
            assert keys(await retrieval.search(BOTH, "a noose")) == ["skill:knots"]
    assert stored("SELECT model FROM embeddings") == [space] * 3


async def test_vectors_too_wide_for_the_graph_still_work(retrieval, embeddings):
    embeddings.dimensions, embeddings.synonyms = 4096, {"noose": "loop"}
    assert keys(await retrieval.search(BOTH, "a noose")) == ["skill:knots"]


@pytest.mark.parametrize(
    "answer",
    [(404, {"error": "no such model"}), (200, {"data": []}), (200, {"data": [{"embedding": [0, 0]}]}), (200, "?")],
)
async def test_when_the_provider_fails_words_go_on_and_it_is_said_once(
    retrieval, embeddings, caplog, answer, monkeypatch
):
    embeddings.instead = answer
    for query in ("bowline", "loop"):
        assert [(hit.key, hit.similarity) for hit in await retrieval.search(BOTH, query)] == [("skill:knots", 0)]
    assert embeddings.texts == ["bowline"]
    monkeypatch.setattr(encoder, "_REST_SECONDS", 0)
    await retrieval.search(BOTH, "loop")
    [warning] = warnings(caplog)
    assert "words alone" in warning
    assert "litellm" in warning
    embeddings.instead = None
    assert (await retrieval.search(BOTH, "bowline"))[0].similarity > 0


async def test_a_passage_too_long_for_the_providers_model_is_embedded_by_its_start(retrieval, embeddings):
    embeddings.most_chars, embeddings.synonyms = 1000, {"noose": "loop"}
    assert keys(await retrieval.search([Document("long", "", "loop " * 1000), TIDES], "noose")) == ["long"]


async def test_a_provider_that_hangs_holds_a_search_up_only_for_a_while(opened, embeddings, caplog):
    embeddings.answering.clear()
    async with opened(embedding_wait=0.05) as retrieval:
        assert keys(await retrieval.search(BOTH, "bowline")) == ["skill:knots"]
    assert "EMBEDDING_WAIT" in warnings(caplog)[0]


async def test_a_providers_model_with_no_provider_falls_back_to_words(opened, caplog):
    async with opened(embedding_model="text-embedding-3-small") as retrieval:
        assert keys(await retrieval.search(BOTH, "bowline")) == ["skill:knots"]
    assert "No model provider" in warnings(caplog)[0]


async def test_several_runtimes_index_the_same_documents_at_once(opened, embeddings, stored, caplog):
    documents = [Document(f"d{number}", "", f"# A\nalpha{number}\n# B\nbeta{number}") for number in range(80)]
    async with opened() as first, opened() as second:
        searches = [(first, documents), (second, documents[::-1]), (first, documents[:50])]
        results = await asyncio.gather(*(one.search(given, "beta7", top_k=1) for one, given in searches))
    assert list(map(keys, results)) == [["d7"]] * 3
    assert stored("SELECT count(*) FROM embeddings") == [160]
    assert warnings(caplog) == []


WITHOUT_A_HUB = """
import asyncio, sys
from watchbill.agents import Runtime, Settings
from watchbill.agents.retrieval.records import Document

async def main():
    async with Runtime.open(Settings.load()) as runtime:
        print(sorted({"numpy", "onnxruntime", "huggingface_hub"} & set(sys.modules)))
        for query in ("bowline", "loop"):
            print([hit.key for hit in await runtime.retrieval.search([Document("k", "", "bowline loop")], query)])

asyncio.run(main())
"""


def test_nothing_loads_before_a_search_and_offline_it_goes_by_words(database, monkeypatch, tmp_path):
    monkeypatch.setenv("WATCHBILL_CACHE", str(tmp_path))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    result = subprocess.run([sys.executable, "-c", WITHOUT_A_HUB], capture_output=True, text=True, check=True)
    assert result.stdout.splitlines() == ["[]", "['k']", "['k']"]
    [warning] = result.stderr.splitlines()
    assert "HF_HUB_OFFLINE" in warning
