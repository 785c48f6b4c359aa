import shutil
import time

import numpy as np
import psycopg
import pytest
import sqlalchemy as sa

from benchmarks.large_index import add, current, new_version
from benchmarks.search import descriptors
from tests.support.api import unique
from tests.support.processes import eventually
from tests.support.servers import Postgres
from texcore.retrieval import files
from texcore.retrieval.filters import Filter
from texcore.retrieval.index import Index
from texcore_service.settings import Settings
from texcore_service.store import Store, databases, edits, images, tables
from texcore_service.store import descriptors as rows
from texcore_service.store.indexes import drop_unused, pgvector, shared_kind
from texcore_service.store.indexes.live import LiveIndex

QUERIES = descriptors(30, 1)
FILTERS = [
    {},
    {"site": "site 3"},
    {"site": {"ne": ["site 3", "site 4"]}, "label": {"gte": "class 2", "lt": "class 4"}},
    {"label": {"ne": "class 1"}, "absent": {"ne": 1}},
    {"label": "class 7"},
    {"site": []},
]


@pytest.fixture(scope="module")
def postgres(server_programs, tmp_path_factory):
    with Postgres(tmp_path_factory.mktemp("postgres"), "-c", "fsync=off") as server:
        yield server


def opened(folder, url):
    store = Store(Settings(data_dir=folder, database_url=url, shared_index_vectors=100))
    new_version(store)
    return store


@pytest.fixture
def pgvector_url(postgres):
    with psycopg.connect(url := postgres.create(unique("db"))) as connection:
        if not connection.execute("SELECT 1 FROM pg_available_extensions WHERE name = 'vector'").fetchall():
            pytest.skip("needs pgvector, which the first Postgres on the PATH lacks")
    return url


@pytest.fixture(params=["files", "pgvector"])
def store(request, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_SHARD_BYTES", 1 << 20)
    if "recall" not in request.node.name:
        monkeypatch.setattr(pgvector, "CALIBRATION_QUERIES", 4)
    store = opened(tmp_path, request.getfixturevalue("pgvector_url") if request.param == "pgvector" else None)
    yield store
    store.close()


def fill(store, first, count, tiles=2):
    add(store, first, descriptors(count * tiles, first + 2).reshape(count, tiles, -1))


def exact(store):
    index = Index()
    for page in rows.pages(store, current(store).key):
        index.put([row.entry for row in page])
    return index


def delete(store, numbers):
    key = current(store).database_key
    with store.write() as connection:
        images.remove(connection, key, databases.advance(connection, key), list(map(str, numbers)))


def assert_agrees(live, store):
    """In a search for everything, which reads every list."""
    index, truth = live.at(current(store)), exact(store)
    assert index.labels() == truth.labels()
    for where in map(Filter.parse, FILTERS):
        found, expected = (i.search(QUERIES[0], 5000, where=where, exclude=[5, 6]) for i in (index, truth))
        assert {hit.key: hit.box for hit in found} == {hit.key: hit.box for hit in expected}
        assert [hit.score for hit in found] == pytest.approx([hit.score for hit in expected], abs=1e-6)


def test_a_large_index_leaves_memory_and_keeps_its_recall_under_filters(store):
    fill(store, 0, 2500)
    live, truth = LiveIndex(store, current(store)), exact(store)
    index = live.at(current(store))
    assert (index.nbytes, index.unsaved) == (0, 0)
    for where in map(Filter.parse, FILTERS[:5]):
        found, expected = ([{h.key for h in i.search(q, 10, where=where)} for q in QUERIES] for i in (index, truth))
        assert np.mean([len(a & b) / 10 for a, b in zip(found, expected, strict=True)]) >= 0.98


def test_every_process_sees_each_change_at_once_whoever_saves_it(store):
    fill(store, 0, 300)
    first, second = (LiveIndex(store, current(store)) for _ in range(2))
    key = current(store).database_key
    for turn in range(4):
        assert_agrees(first, store)
        fill(store, 300 + 100 * turn, 40 * turn + 1)
        delete(store, range(20 + turn, 700, 9 - 2 * turn))
        with store.write() as connection:
            edits.patch(connection, key, [("14", {"metadata": {"site": f"site {turn + 1}"}})])
            edits.rename_class(connection, key, f"class {(14, 20, 23, 26)[turn]}", "class 7", merge=True)
        assert_agrees(second, store)
        shared_kind(store)(store, current(store)).update(current(store).sequence)
        delete(store, [300 + 100 * turn])
        assert_agrees(second, store)
    assert_agrees(LiveIndex(store, current(store)), store)


def test_changes_are_saved_in_the_background_and_only_once(store):
    fill(store, 0, 100)
    live = LiveIndex(store, current(store))
    eventually(lambda: live.at(current(store)).nbytes == 0)
    delete(store, range(15))
    shared_kind(store)(store, current(store)).update(current(store).sequence)
    assert LiveIndex(store, current(store)).at(current(store)).unsaved == 0


def test_an_index_that_was_idle_until_removals_were_forgotten_drops_them_too(store, monkeypatch):
    fill(store, 0, 300)
    live = LiveIndex(store, current(store))
    live.at(current(store))
    delete(store, range(10))
    with store.write() as connection:
        connection.execute(sa.delete(tables.removals))
    later = time.time() + rows.REMOVALS_KEPT_SECONDS
    monkeypatch.setattr(time, "time", lambda: later)
    assert_agrees(live, store)


def test_a_shared_index_goes_with_its_version(store):
    fill(store, 0, 300)
    LiveIndex(store, version := current(store)).at(version)
    drop_unused(store)
    assert shared_kind(store).names(store) == [version.job_id]
    with store.write() as connection:
        connection.execute(sa.delete(tables.versions))
    drop_unused(store)
    with store.read() as connection:
        assert not shared_kind(store).names(store)
        assert not [name for name in sa.inspect(connection).get_table_names() if name.startswith("index")]


@pytest.mark.parametrize("fault", ["truncated", "missing", "restored"])
def test_files_that_cannot_be_trusted_are_made_again(tmp_path, fault):
    fill(store := opened(tmp_path, None), 0, 300)
    store.close()
    shutil.copy(tmp_path / "texcore.db", tmp_path / "backup.db")
    fill(store, 300, 10)
    LiveIndex(store, current(store)).at(current(store))
    store.close()
    vectors = next(tmp_path.rglob("vectors.npy"))
    if fault == "restored":
        (tmp_path / "backup.db").replace(tmp_path / "texcore.db")
    else:
        vectors.write_bytes(vectors.read_bytes()[:5000]) if fault == "truncated" else vectors.unlink()
    assert_agrees(LiveIndex(store, current(store)), store)
    store.close()


def test_a_postgres_that_cannot_have_pgvector_is_searched_from_memory(postgres, tmp_path):
    with psycopg.connect(postgres.url("postgres"), autocommit=True) as connection:
        connection.execute(f"CREATE ROLE plain LOGIN PASSWORD '{postgres.password}'")
        connection.execute("CREATE DATABASE plain OWNER plain")
    store = opened(tmp_path, postgres.url("plain").replace(f"//{postgres.user}:", "//plain:"))
    fill(store, 0, 300)
    assert_agrees(live := LiveIndex(store, current(store)), store)
    assert live.nbytes
    assert not shared_kind(store).names(store)
    store.close()


def test_a_page_of_descriptors_is_bounded_in_bytes_and_shares_equal_metadata(tmp_path, monkeypatch):
    monkeypatch.setattr(rows, "PAGE_BYTES", 200_000)
    fill(store := opened(tmp_path, None), 0, 100, tiles=20)
    pages = list(rows.pages(store, current(store).key))
    assert [row.id for page in pages for row in page] == list(map(str, range(100)))
    assert max(map(len, pages)) <= 20
    assert pages[0][0].metadata is pages[0][10].metadata
    store.close()
