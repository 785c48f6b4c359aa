"""Fitting one head of a published version, from the references that trained it."""

import json

from texcore.arrays import pack
from texcore.errors import InputError
from texcore.model import Model
from texcore.stages import Outputs, Progress, Stage
from texcore.training import fit_head
from texcore_service.errors import problem_of
from texcore_service.replies import HeadInfo
from texcore_service.store import heads, snapshot, versions
from texcore_worker.assignment import Assignment, Plan, json_result
from texcore_worker.resources import Resources


def fitted_head(resources: Resources, model: Model, name: str, items: list[snapshot.Item], progress: Progress) -> bytes:
    references = resources.loader.references(items)
    return pack(fit_head(model, name, references, resources.weights, resources.features, progress))


def plan(assignment: Assignment) -> Plan:
    store, resources, name = assignment.store, assignment.resources, assignment.job.request["head"]
    with store.read() as connection:
        version = versions.keyed(connection, assignment.job.request["version_key"])

    def fit(part: int, outputs: Outputs, progress: Progress) -> bytes:
        model, items = resources.models.load(version.blob).model, resources.snapshot(version.manifest_blob)
        try:
            return fitted_head(resources, model, name, items, progress)
        except InputError as error:
            if heads.is_final(problem_of(error)):
                head = HeadInfo(name=name, fitted=False, error=problem_of(error))
                with assignment.transaction() as connection:
                    heads.add(connection, heads.lock(connection, version.key), head, None, {})
            raise

    def record(part: int, outputs: Outputs, progress: Progress) -> bytes:
        """The export is measured again if another head is added meanwhile."""
        (blob,) = assignment.output_blobs("fit")
        assert blob
        while True:
            with store.read() as connection:
                others = heads.blobs(connection, version.key)
            model = heads.attach(store, resources.models.load(version.blob).model, (others | {name: blob}).values())
            head, file = versions.head_info(model, name), versions.file_record(model.to_bytes())
            with assignment.transaction() as connection:
                locked = heads.lock(connection, version.key)
                if heads.blobs(connection, version.key) == others:
                    if name not in others:
                        heads.add(connection, locked, head, blob, file)
                    return json.dumps(head.model_dump()).encode()

    return Plan([Stage("fit", fit, 1, 50), Stage("record", record)], json_result)
