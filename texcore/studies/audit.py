"""Auditing references for wrong labels and duplicates, as stages that workers can share."""

import functools
import json
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from texcore.arrays import Floats, json_array, json_value, pack, unpack
from texcore.errors import InputError, LimitError
from texcore.features.cache import NO_CACHE, FeatureCache, content_key
from texcore.heads.regions.inference import RegionModel
from texcore.kernels.threads import spread
from texcore.model import Model
from texcore.references import Reference
from texcore.region import Region
from texcore.stages import Outputs, Progress, Stage, no_progress, portion, run_stages
from texcore.studies.duplicates import join_near_duplicates, signature
from texcore.studies.findings import Json, shortlist
from texcore.studies.label_noise import rival_classes
from texcore.studies.parts import part_count, share_of

MAX_REFERENCES = 200_000
"""Every pair is compared."""
PROJECTED_LENGTH = 512


@functools.cache
def _projection(length: int) -> Floats:
    """A random projection, which keeps angles at a fraction of the memory and time."""
    return np.random.default_rng(0).standard_normal((length, PROJECTED_LENGTH), np.float32)


def check_size(count: int) -> None:
    if not count:
        raise InputError("no_references", "There are no images to audit.")
    if count > MAX_REFERENCES:
        raise LimitError("too_many_references", f"There are {count:,} images; an audit takes {MAX_REFERENCES:,}.")


@dataclass(frozen=True, eq=False)
class Audit:
    """The model only supplies features. Its classifier may have learned the very labels that are wrong."""

    model: Model
    references: Sequence[Reference]
    cache: FeatureCache = NO_CACHE

    def stages(self) -> list[Stage]:
        """The last gives the result as JSON."""
        check_size(len(self.references))
        return [Stage("inspect", self._inspect, part_count(len(self.references)), 3), Stage("findings", self._findings)]

    def run(self, progress: Progress = no_progress) -> Json:
        """Run everything in this process."""
        result: Json = json.loads(run_stages(self.stages(), progress))
        return result

    def _inspect(self, part: int, outputs: Outputs, progress: Progress) -> bytes:
        mine = share_of(self.references, part)

        def inspect(number: int) -> tuple[str, Floats, Floats | None]:
            progress(number / len(mine))
            region, descriptor = mine[number].load(), None
            if mine[number].label is not None:
                with suppress(InputError):
                    descriptor = self._features(self.model.view_of(region))
            return content_key(region.pixels[region.mask], region.mask), signature(region), descriptor

        hashes, signatures, descriptors = zip(*spread(inspect, range(len(mine))), strict=True)
        described = {f"{number}": found for number, found in enumerate(descriptors) if found is not None}
        return pack({"hashes": json_array(hashes), "signatures": np.array(signatures), **described})

    def _features(self, region: Region) -> Floats:
        """A pretrained backbone's if there is one, since no label has shaped those."""
        fitted = self.model.fitted
        if isinstance(fitted, RegionModel) and self.model.method.needs_download:
            features = fitted.pretrained_features(region, self.cache)
            return features @ _projection(len(features))
        return fitted.describe(region, self.cache)

    def _findings(self, part: int, outputs: Outputs, progress: Progress) -> bytes:
        hashes, signatures, descriptors = [], [], []
        for arrays in map(unpack, outputs("inspect")):
            hashes += json_value(arrays["hashes"])
            signatures.append(arrays["signatures"])
            descriptors += [arrays.get(f"{number}") for number in range(len(arrays["signatures"]))]
        groups, first = DisjointSet(range(len(hashes))), dict[str, int]()
        for number, digest in enumerate(hashes):
            groups.merge(number, first.setdefault(digest, number))
        exact = self._ids(groups)
        join_near_duplicates(groups, np.concatenate(signatures), portion(progress, 0, 0.5))
        suspects, notes = self._suspects(descriptors, groups, portion(progress, 0.5, 1))
        result = {
            "image_count": len(self.references),
            "suspect_labels": suspects,
            "duplicates": self._ids(groups),
            "exact_duplicates": exact,
            "notes": notes,
        }
        return json.dumps(result).encode()

    def _ids(self, groups: DisjointSet) -> list[list[str]]:
        named = (sorted({self.references[number].id for number in group}) for group in groups.subsets())
        return sorted(ids for ids in named if len(ids) > 1)

    def _suspects(
        self, descriptors: Sequence[Floats | None], groups: DisjointSet, progress: Progress
    ) -> tuple[list[Json], list[str]]:
        """Duplicates under one label count once, so that they cannot vouch for each other."""
        copies: dict[tuple[int, str], list[int]] = {}
        for number, reference in enumerate(self.references):
            if reference.label is not None and descriptors[number] is not None:
                copies.setdefault((groups[number], reference.label), []).append(number)
        counts, notes = Counter(label for _, label in copies), []
        if small := sum(r.label is not None for r in self.references) - sum(map(len, copies.values())):
            notes.append(f"The labels of images that the model cannot describe were not checked: {small}.")
        if len(counts) < 2:
            return [], [*notes, "Labels were not checked, as that needs at least two classes."]
        if lone := sorted(label for label, count in counts.items() if count == 1):
            notes.append(f"Classes with one distinct image were not checked: {shortlist([*map(repr, lone)])}.")
        classes, labels = np.unique([label for _, label in copies], return_inverse=True)
        vectors = np.array([descriptors[numbers[0]] for numbers in copies.values()], np.float32)
        if self.model.method.metric != "cosine":
            vectors = np.sign(vectors) * np.sqrt(np.abs(vectors))
            vectors /= vectors.std(axis=0) + vectors.std(axis=0).mean() / 10 + np.float32(1e-20)
        rivals, margins = rival_classes(vectors, labels, progress)
        suspects = [
            {
                "id": self.references[number].id,
                "label": label,
                "suggested": str(classes[rival]),
                "score": round(margin, 4),
            }
            for ((_, label), numbers), rival, margin in zip(copies.items(), rivals, margins.tolist(), strict=True)
            if margin > 0 and counts[label] > 1
            for number in numbers
        ]
        return sorted(suspects, key=lambda suspect: -suspect["score"]), notes
