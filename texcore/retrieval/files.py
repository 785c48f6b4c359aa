"""An index of unit vectors as files that any number of processes map into memory.

A folder holds a subfolder of arrays for each shard, which never changes, and a manifest that is replaced atomically.
The manifest names the shards, and for each a file of the entries that have been removed since it was written.
"""

import json
import os
import shutil
import uuid
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from texcore.arrays import Array, json_array, json_value
from texcore.retrieval.clustering import clustered
from texcore.retrieval.index import Index
from texcore.retrieval.postings import Postings, Strings
from texcore.retrieval.scan import Sketch
from texcore.retrieval.shard import InvertedLists, Shard

MANIFEST = "manifest-1.json"
"""Its number changes with the layout, so that another release builds its own files."""
MAX_SHARD_BYTES = 192 << 20
MIN_ALIVE = 0.8
"""A shard is written again once less than this share of it is in use."""
GROWTH = 2
"""New entries absorb the shards that are not this many times as large."""


def open_index(folder: Path) -> tuple[Index, Any]:
    """The index and its stamp. If the files are missing or damaged, an empty index and None."""
    tried = None
    while True:
        try:
            if (text := (folder / MANIFEST).read_text()) == tried:
                return Index(), None
        except OSError, ValueError:
            return Index(), None
        try:
            manifest, counts = json.loads(text), Counter[str | None]()
            shards = [_mapped(folder, counts, **listed) for listed in manifest["shards"]]
            return Index(shards=shards, label_counts=+counts), manifest["stamp"]
        except OSError, ValueError, EOFError:
            tried = text  # a writer may have replaced it, and deleted what it named


def save_index(folder: Path, index: Index, stamp: object) -> None:
    """Write what has changed in an index that was opened from this folder, with any JSON as its stamp.

    One process at a time may do this. Open the index again to use the new files.
    """
    kept = sorted((s for s in index.shards if s.name and s.living >= MIN_ALIVE), key=lambda shard: -shard.size)
    loose = [shard for shard in index.shards if shard not in kept]
    size = sum(shard.size for shard in loose)
    while kept and kept[-1].size < min(GROWTH * size, MAX_SHARD_BYTES - size):
        size += kept[-1].size
        loose.append(kept.pop())
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    listed = [{"name": shard.name, "removed": _write_removed(folder, shard)} for shard in kept]
    for run in _runs(loose, size):
        if len((merged := Shard.merged(run, sketched=False)).vectors):
            listed.append({"name": _write_shard(folder, clustered(merged)), "removed": None})
    with (draft := folder / "draft").open("w") as file:
        json.dump({"stamp": stamp, "shards": listed}, file)
    draft.replace(folder / MANIFEST)
    named = {MANIFEST, *(name for shard in listed for name in shard.values())}
    for path in (path for path in folder.iterdir() if path.name not in named):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def _runs(shards: Sequence[Shard], size: int) -> Iterator[list[Shard]]:
    """Of about equal size, as few as keep near `MAX_SHARD_BYTES`."""
    count, run, done = -(-size // MAX_SHARD_BYTES), [], 0
    for shard in shards:
        run.append(shard)
        if (done + shard.size) * count // size > done * count // size or shard is shards[-1]:
            yield run
            run = []
        done += shard.size


def _write(path: Path, array: Array) -> None:
    with path.open("wb") as file:
        np.save(file, array)
        file.flush()
        os.fsync(file.fileno())


def _write_removed(folder: Path, shard: Shard) -> str | None:
    if shard.living == 1:
        return None
    _write(path := folder / f"{uuid.uuid4().hex}.npy", np.flatnonzero(~shard.alive))
    return path.name


def _write_shard(folder: Path, shard: Shard) -> str:
    assert shard.sketch and shard.lists
    numbers: dict[str | None, int] = {}
    labels = np.array([numbers.setdefault(label, len(numbers)) for label in shard.labels.tolist()], np.int32)
    arrays = {
        "header": json_array([list(numbers), shard.sketch.error, shard.sketch.radius, shard.lists.budget]),
        "labels": labels,
        **{name: getattr(shard, name) for name in ("keys", "documents", "owners", "vectors", "boxes")},
        "terms": shard.postings.terms.data,
        "term_edges": shard.postings.terms.edges,
        "term_starts": shard.postings.starts,
        "posted": shard.postings.documents,
        "axes": shard.sketch.axes,
        "codes": shard.sketch.codes,
        "centroids": shard.lists.centroids,
        "list_starts": shard.lists.starts,
    }
    (place := folder / uuid.uuid4().hex).mkdir()
    for name, array in arrays.items():
        _write(place / f"{name}.npy", array)
    return place.name


def _mapped(folder: Path, label_counts: Counter[str | None], name: str, removed: str | None) -> Shard:
    def read(array: str) -> Array:
        """Copy-on-write, as the kernels take only writable arrays. Nothing writes, so the pages stay shared."""
        return np.asarray(np.load(folder / name / f"{array}.npy", mmap_mode="c"))

    names, error, radius, budget = json_value(read("header"))
    keys, labels = read("keys"), read("labels")
    shard = Shard(
        keys,
        np.array(names, object)[labels],
        np.ones(len(keys), bool),
        read("documents"),
        read("owners"),
        read("vectors"),
        read("boxes"),
        Postings(Strings(read("terms"), read("term_edges")), read("term_starts"), read("posted")),
        Sketch(read("axes"), read("codes"), error, radius),
        keys.item(0),
        keys.item(-1),
        0,
        lists=InvertedLists(read("centroids"), read("list_starts"), budget),
        name=name,
    )
    shard = shard.without(np.load(folder / removed)) if removed else replace(shard, size=shard.nbytes)
    label_counts.update(dict(zip(names, np.bincount(labels[shard.alive], minlength=len(names)).tolist(), strict=True)))
    return shard
