import asyncio
import os

import pytest

from tests.runtime_fixtures import eventually
from watchbill.agents.retrieval import candidates
from watchbill.agents.retrieval.files import MAX_FILE_BYTES, Files
from watchbill.agents.retrieval.records import Folder, Indexed
from watchbill.base.errors import WatchbillError

pytestmark = pytest.mark.anyio


async def paths(retrieval, folder, query="walrus"):
    return sorted(hit.key for hit in await retrieval.search_folder(folder, query, top_k=20))


async def test_a_search_is_current_with_the_disk(retrieval, tmp_path, write, stored):
    folder = Folder(tmp_path / "notes")
    assert await paths(retrieval, folder) == []
    write(folder.root, {"a.md": "walrus", "deep/b.py": "walrus = 1"})
    assert await paths(retrieval, folder) == ["a.md", "deep/b.py"]
    before = (folder.root / "a.md").stat()
    write(folder.root, {"a.md": "puffin"})
    os.utime(folder.root / "a.md", ns=(before.st_atime_ns, before.st_mtime_ns))
    (folder.root / "deep/b.py").rename(folder.root / "c.py")
    assert await paths(retrieval, folder) == ["c.py"]
    assert stored("SELECT text FROM passages ORDER BY text") == ["puffin", "walrus = 1"]


async def test_files_are_indexed_again_only_when_their_content_changes(retrieval, tmp_path, write):
    write(tmp_path, {"a.md": "# One\n1\n# Two\n2", "b.md": "b"})
    assert await retrieval.reindex(Folder(tmp_path)) == Indexed(files=2, changed=2, passages=3)
    write(tmp_path, {"a.md": "# One\n1\n# Two\n2", "b.md": "c"})
    assert await retrieval.reindex(Folder(tmp_path)) == Indexed(files=2, changed=1, passages=3)


async def test_patterns_and_exclusions_choose_the_files_and_share_one_index(retrieval, tmp_path, write, stored):
    names = ["MEMORY.md", "old/MEMORY.md", "old/x.txt", "channels/1/a.md", ".git/a.md", "node_modules/a/a.md"]
    write(tmp_path, dict.fromkeys(names, "walrus"))
    assert await paths(retrieval, Folder(tmp_path, exclude=("/MEMORY.md", "/channels/"))) == ["old/MEMORY.md"]
    assert await paths(retrieval, Folder(tmp_path, ("/old/",))) == ["old/MEMORY.md", "old/x.txt"]
    assert await paths(retrieval, Folder(tmp_path, ("*.txt",))) == ["old/x.txt"]
    assert stored("SELECT key FROM documents ORDER BY key") == ["old/MEMORY.md", "old/x.txt"]
    with pytest.raises(WatchbillError, match="pattern"):
        await paths(retrieval, Folder(tmp_path, ("\\",)))


async def test_files_as_people_save_them(retrieval, tmp_path, write):
    write(tmp_path, {"windows.md": b"\xef\xbb\xbf# Seals\r\nwalrus\r\n", "latin.md": b"caf\xe9 walrus", "empty.md": ""})
    write(tmp_path, {"binary.md": b"walrus\0", "huge.md": "walrus ".ljust(MAX_FILE_BYTES + 1, "x")})
    os.mkfifo(tmp_path / "pipe.md")
    hits = {hit.key: (hit.heading, hit.text) for hit in await retrieval.search_folder(Folder(tmp_path), "walrus")}
    assert hits == {"windows.md": ("Seals", "# Seals\nwalrus"), "latin.md": ("", "caf\ufffd walrus")}


async def test_no_symlink_leads_out_of_a_folder(retrieval, tmp_path, write):
    write(tmp_path, {"outside/deep/secret.md": "walrus", "inside/own.md": "walrus"})
    (tmp_path / "inside/file.md").symlink_to(tmp_path / "outside/deep/secret.md")
    (tmp_path / "inside/folder").symlink_to(tmp_path / "outside")
    (tmp_path / "inside/loop").symlink_to(tmp_path / "inside")
    assert await paths(retrieval, Folder(tmp_path / "inside")) == ["own.md"]
    assert await paths(retrieval, Folder(tmp_path / "inside/folder")) == []
    assert await paths(retrieval, Folder(tmp_path / "inside/folder/deep")) == []


def test_a_folder_that_becomes_a_symlink_after_the_listing_is_not_read(tmp_path, write):
    write(tmp_path, {"outside/a.md": "secret", "inside/sub/a.md": "own"})
    [source] = Files(Folder(tmp_path / "inside")).listing()
    assert source.read() == "own"
    (tmp_path / "inside/sub").rename(tmp_path / "moved")
    (tmp_path / "inside/sub").symlink_to(tmp_path / "outside")
    assert source.read() == ""


async def test_a_refresh_stores_words_in_the_background_and_calls_no_model(
    retrieval, embeddings, tmp_path, write, stored
):
    write(tmp_path, {"a.md": "walrus"})
    retrieval.refresh(Folder(tmp_path))
    assert await asyncio.to_thread(eventually, lambda: stored("SELECT text FROM passages")) == ["walrus"]
    assert embeddings.texts == []


async def test_a_watched_folder_is_embedded_as_it_changes(retrieval, tmp_path, write, stored):
    async def until(*texts):
        query = "SELECT text FROM passages JOIN embeddings ON id = passage_id ORDER BY text"
        await asyncio.to_thread(eventually, lambda: stored(query) == [*texts])

    write(tmp_path, {"a.md": "walrus"})
    assert await paths(retrieval, Folder(tmp_path, watch=True)) == ["a.md"]
    write(tmp_path, {"new/b.md": "puffin"})
    await until("puffin", "walrus")
    write(tmp_path, {"new/b.md": "tern"})
    await until("tern", "walrus")
    (tmp_path / "a.md").unlink()
    await until("tern")


async def test_a_folder_is_searched_rightly_beside_a_crowd_of_nearer_passages(
    retrieval, embeddings, tmp_path, write, stored, monkeypatch
):
    monkeypatch.setattr(candidates, "_COMPARE_ALL_UP_TO", 0)
    embeddings.dimensions, embeddings.synonyms = 64, {"morse": "walrus"}
    write(tmp_path, {"crowd/a.md": "".join(f"# walrus\nn{number}\n" for number in range(450))})
    write(tmp_path, {"own/a.md": "walrus one two three four five six", "own/b.md": "puffin"})
    assert await paths(retrieval, Folder(tmp_path / "crowd"), "morse") == ["a.md"] * 20
    for query in ("morse", "walruses"):
        [hit] = await retrieval.search_folder(Folder(tmp_path / "own"), query, top_k=1, threshold=0)
        assert hit.text.startswith("walrus one")
    assert len(stored("SELECT 1 FROM pg_indexes WHERE indexdef LIKE '%hnsw%'")) == 1
