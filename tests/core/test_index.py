import operator
import threading

import numpy as np
import pytest

from texcore.errors import InputError
from texcore.retrieval import index as index_module
from texcore.retrieval.filters import Filter
from texcore.retrieval.index import Index
from texcore.retrieval.shard import Entry

SIMILARITIES = {
    "cosine": lambda query, rows: (rows.astype(float) * query).sum(axis=1).astype(np.float32),
    "euclidean": lambda query, rows: -np.linalg.norm(rows - query, axis=1),
}
VALUES = [None, True, False, 0, -0.0, 1, 1.0, 1.5, -2, -1e300, 2**53, 2**53 + 1, -(2**70) - 1, -(2**70), 2.0**53]
VALUES += ["", "1", "a", "a\0", "ab", "é", "\U0001f600", "\ud800", "2024-05-01", "2024-11-30"]
RANGES = {"gte": operator.ge, "gt": operator.gt, "lte": operator.le, "lt": operator.lt}


def kind(value):
    return "number" if type(value) in (int, float) else type(value)


def holds(entry, key, wanted):
    """The slow twin of filters."""
    found = entry.label if key == "label" else entry.metadata.get(key.removeprefix("metadata."), [])
    found = found if isinstance(found, list) else [found]
    if isinstance(wanted, dict) and "ne" in wanted:
        return not holds(entry, key, wanted["ne"])
    if isinstance(wanted, dict) and "in" not in wanted:
        return any(all(kind(v) == kind(b) and RANGES[name](v, b) for name, b in wanted.items()) for v in found)
    choices = wanted["in"] if isinstance(wanted, dict) else wanted if isinstance(wanted, list) else [wanted]
    return any(kind(value) == kind(choice) and value == choice for value in found for choice in choices)


def brute_force(entries, metric, query, top_k, where=None, min_score=None, exclude=()):
    hits = []
    for entry in entries:
        if (
            len(entry.vectors)
            and entry.key not in exclude
            and all(holds(entry, *item) for item in (where or {}).items())
        ):
            scores = SIMILARITIES[metric](query, entry.vectors)
            if min_score is None or float(scores.max()) >= min_score:
                hits.append((entry.key, float(scores.max()), tuple(entry.boxes[scores.argmax()])))
    return sorted(hits, key=lambda hit: (-hit[1], hit[0]))[:top_k]


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


def entry_of(key, vectors, label=None, metadata=None):
    boxes = np.arange(4 * len(vectors), dtype=np.int32).reshape(-1, 4)
    return Entry(key, vectors, boxes, label, metadata or {})


def pick(rng, options):
    return options[rng.integers(len(options))]


def random_entry(rng, pool):
    metadata = {
        key: pick(rng, VALUES) if rng.random() < 0.7 else [pick(rng, VALUES) for _ in range(rng.integers(3))]
        for key in ("a", "ab", "label")
        if rng.random() < 0.8
    }
    vectors = pool[rng.integers(len(pool), size=rng.integers(4))]
    return entry_of(int(rng.integers(300)), vectors, pick(rng, [None, "a", "ab", f"rare{rng.integers(40)}"]), metadata)


def random_filter(rng):
    ordered = [value for value in VALUES if kind(value) == pick(rng, ["number"] * 9 + [None])] or [1]
    ordered = pick(rng, [ordered, [value for value in VALUES if isinstance(value, str)]])
    several = [pick(rng, VALUES) for _ in range(rng.integers(12))]
    bounds = {pick(rng, list(RANGES)): pick(rng, ordered) for _ in range(rng.integers(1, 3))}
    conditions = [
        pick(rng, VALUES),
        several,
        {"in": several},
        {"ne": pick(rng, VALUES)},
        {"ne": several},
        bounds,
        bounds,
    ]
    keys = ["a", "ab", "label", "metadata.label"]
    return {pick(rng, keys): pick(rng, conditions) for _ in range(rng.integers(3))}


@pytest.fixture
def small_shards(monkeypatch):
    for name, value in (("SHARD_BYTES", 20_000), ("SMALL_SHARD_BYTES", 1000), ("BYTES_PER_THREAD", 10_000)):
        monkeypatch.setattr(index_module, name, value)


@pytest.mark.usefixtures("small_shards")
@pytest.mark.parametrize("metric", SIMILARITIES)
@pytest.mark.parametrize("length", [3, 70])
def test_any_history_of_changes_answers_as_brute_force_does(metric, length):
    rng = np.random.default_rng(length)
    pool = unit(rng.normal(size=(150, length)))  # few enough that keys and tiles tie
    index, present = Index(metric, SIMILARITIES[metric]), {}
    for _ in range(150):
        if rng.random() < 0.65:
            entries = [random_entry(rng, pool) for _ in range(pick(rng, [0, 1, 1, 5, 60]))]
            index.put(entries)
            present |= {entry.key: entry for entry in entries}
        else:
            keys = rng.integers(320, size=pick(rng, [0, 1, 10, 150])).tolist()
            index.remove(keys)
            present = {key: entry for key, entry in present.items() if key not in keys}
        assert len(index) == len(present)
        assert index.labels() == {entry.label for entry in present.values()} - {None}
        for _ in range(3):
            query, top_k, where = pick(rng, pool), pick(rng, [1, 3, 10, 1000]), random_filter(rng)
            options = {"min_score": pick(rng, [None, None, 0.1, -1.3]), "exclude": list(present)[: rng.integers(3)]}
            expected = brute_force(present.values(), metric, query, top_k, where, **options)
            assert index.search(query, top_k, where=Filter.parse(where), **options) == expected


@pytest.mark.parametrize(("spread", "length"), [(1e-4, 128), (1e-2, 33), (1, 4000)])
def test_rounding_to_eight_bits_loses_no_neighbour_however_close(spread, length):
    rng = np.random.default_rng(0)
    vectors = unit(rng.choice([-1, 1], (3, length))[rng.integers(3, size=600)] + rng.normal(0, spread, (600, length)))
    entries = [entry_of(key, vector[None]) for key, vector in enumerate(vectors)]
    index = Index("cosine", SIMILARITIES["cosine"])
    index.put(entries)
    for query in (*vectors[:4], np.zeros(length, np.float32)):
        assert index.search(query, 10) == brute_force(entries, "cosine", query, 10)


def test_a_filter_over_untiled_references_keeps_exactly_its_own():
    rng = np.random.default_rng(0)
    vectors, depths = unit(rng.normal(size=(1003, 1, 8))), rng.random(1003)
    index = Index("cosine", SIMILARITIES["cosine"])
    index.put([entry_of(key, vectors[key], None, {"depth": depth}) for key, depth in enumerate(depths.tolist())])
    for most in (0, 0.1, 0.5, 1):
        hits = index.search(vectors[0, 0], 2000, where=Filter.parse({"depth": {"lt": most}}))
        assert sorted(hit.key for hit in hits) == np.flatnonzero(depths < most).tolist()


def test_a_threshold_keeps_a_score_that_equals_it():
    index, vectors = Index("cosine", SIMILARITIES["cosine"]), unit(np.random.default_rng(0).normal(size=(9, 5)))
    index.put([entry_of(key, vector[None]) for key, vector in enumerate(vectors)])
    hits = index.search(vectors[0], 9)
    assert index.search(vectors[0], 9, min_score=hits[3].score) == hits[:4]
    assert index.search(vectors[0], 9, min_score=hits[3].score + 1e-12) == hits[:3]
    assert index.search(vectors[0], 10**12, min_score=-1e300) == hits


@pytest.mark.usefixtures("small_shards")
def test_a_search_sees_all_of_a_change_or_none():
    rng = np.random.default_rng(0)
    index, vectors = Index("cosine", SIMILARITIES["cosine"]), unit(rng.normal(size=(400, 1, 16)))
    index.put([entry_of(key, vectors[key]) for key in range(100)])
    done, seen = threading.Event(), []

    def search():
        while not done.is_set() or not seen:
            seen.append(sorted(hit.key for hit in index.search(vectors[0, 0], 1000)))

    threads = [threading.Thread(target=search) for _ in range(2)]
    for thread in threads:
        thread.start()
    for key in range(100, 160, 2):
        index.put([entry_of(k, vectors[k]) for k in (key, key + 1, key % 100)])
        index.remove([key, key + 1] if key % 4 else [])
    done.set()
    for thread in threads:
        thread.join()
    assert all(keys[:100] == list(range(100)) and [k + 1 for k in keys[::2]] == keys[1::2] for keys in seen)


def test_the_regions_of_one_picture_share_one_copy_of_its_metadata():
    metadata = {f"key {n}": list(range(n, n + 100)) for n in range(100)}
    vectors, sizes = unit(np.random.default_rng(0).normal(size=(300, 1, 8))), []
    for count in (1, 300):
        index = Index()
        index.put([entry_of(key, vectors[key], f"class {key % 50}", metadata) for key in range(count)])
        sizes.append(index.nbytes)
    assert sizes[1] < 1.5 * sizes[0]
    assert len(index.search(vectors[0, 0], 300, where=Filter.parse({"key 3": 7, "label": {"ne": "class 0"}}))) == 294


@pytest.mark.parametrize("metric", SIMILARITIES)
def test_several_examples_score_by_their_weighted_sum(metric):
    vectors, weights = unit(np.random.default_rng(0).normal(size=(40, 8))), [0.5, 0.5, -0.5]
    index = Index(metric, SIMILARITIES[metric])
    index.put([entry_of(key, vector[None]) for key, vector in enumerate(vectors)])
    expected = sum(weight * SIMILARITIES[metric](vectors[n], vectors) for n, weight in enumerate(weights))
    found = {hit.key: hit.score for hit in index.search(vectors[:3], 40, weights=weights)}
    assert found == pytest.approx(dict(enumerate(expected)), abs=1e-6)


def test_memory_follows_what_is_present():
    index, vectors = Index("cosine", SIMILARITIES["cosine"]), unit(np.random.default_rng(0).normal(size=(500, 1, 32)))
    sizes = []
    for turn in range(10):
        index.put([entry_of(k, vectors[k], None, {f"key {turn} {k}": f"value {turn} {k}"}) for k in range(0, 500)])
        index.remove(range(turn, 500, 3))
        sizes.append(index.nbytes)
    assert max(sizes) < 500 * (5 * 32 + 120)
    index.remove(range(500))
    assert (index.nbytes, len(index), index.search(vectors[0, 0], 5)) == (0, 0, [])


@pytest.mark.parametrize("vectors", [np.ones((1, 5)), np.full((1, 4), np.nan)])
def test_unusable_vectors_change_nothing(vectors):
    index, query = Index("cosine", SIMILARITIES["cosine"]), np.full(4, 0.5, np.float32)
    index.put([entry_of(1, query[None], "a"), entry_of(2, query[None], "b")])
    with pytest.raises(ValueError, match="vectors"):
        index.put([entry_of(1, vectors, "c")])
    with pytest.raises(ValueError, match="query"):
        index.search(vectors[0], 1)
    assert ([hit.key for hit in index.search(query, 5)], index.labels()) == ([1, 2], {"a", "b"})


@pytest.mark.parametrize(
    "value",
    [
        [],
        "site",
        {"a": {}},
        {"a": {"near": 1}},
        {"a": {"in": "b"}},
        {"a": [[1]]},
        {"a": [{"gte": 1}]},
        {"a": float("nan")},
        {"a": 10**400},
        {"a": {"gte": True}},
        {"a": {"gte": None}},
        {"a": {"gte": 1, "lt": "9"}},
        {"a": list(range(10_001))},
        dict.fromkeys(map(str, range(65)), 1),
    ],
)
def test_a_bad_filter_is_refused(value):
    with pytest.raises(InputError, match="filter"):
        Filter.parse(value)
