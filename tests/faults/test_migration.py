import sys
from contextlib import ExitStack
from subprocess import PIPE, Popen

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.operations import Operations

from tests.faults.scene import configured, store_of
from tests.support.processes import environment
from texcore_service.store import databases
from texcore_service.store.migrate import alembic_config, migrating
from texcore_service.store.sql import open_engines
from texcore_service.store.tables import jobs, removals, schema, tasks, versions

ON_CUE = """
from texcore_service.settings import Settings
from texcore_service.store import Store
print(flush=True)
input()
print(Store(Settings()).fact("installation", "unset"))
"""


def test_the_migrations_give_the_schema_that_the_code_uses(store):
    with store.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema) == []


def test_the_first_schemas_models_and_unfinished_jobs_are_carried_over(fresh_settings):
    with configured(fresh_settings) as settings:
        _, writer = open_engines(settings)
    with migrating(writer) as connection:
        command.upgrade(alembic_config(connection), "0001")
        record = {"method": "patchnet", "can_segment": True}
        version = {"name": "m", "number": 1, "job_id": "a", "blob": "b", "record": record, "behind": False}
        key = connection.scalar(sa.insert(versions).values(**version, created_at=0).returning(versions.c.key))
        job = {"id": "j", "kind": "segmentation", "subject": "m@1", "state": "queued", "fingerprint": "f"}
        connection.execute(sa.insert(jobs).values(**job, request={"model_blob": "b"}, progress=0, created_at=0))
        task = {"job_key": connection.scalar(sa.select(jobs.c.key)), "part": 0, "due_at": 0, "attempt": 1, "deaths": 0}
        for stage, state in (("prepare", "done"), ("tiles", "running")):
            connection.execute(sa.insert(tasks).values(**task, stage=stage, state=state, weight=0, progress=1))
    writer.dispose()
    with store_of(fresh_settings) as store, store.read() as connection:
        (head,) = connection.scalar(sa.select(versions.c.record))["heads"]
        assert (head["name"], head["fitted"]) == ("pixels", True)
        assert connection.scalar(sa.select(jobs.c.request))["version_key"] == key
        assert connection.execute(sa.select(tasks.c.stage, tasks.c.state)).all() == [("prepare", "queued")]


@pytest.mark.slow
def test_many_processes_that_start_at_once_migrate_safely(fresh_settings):
    options = {"env": environment(fresh_settings), "stdin": PIPE, "stdout": PIPE, "bufsize": 0}
    with ExitStack() as stack:
        processes = [stack.enter_context(Popen([sys.executable, "-c", ON_CUE], **options)) for _ in range(6)]
        for process in processes:
            process.stdout.readline()
        for process in processes:
            process.stdin.write(b"\n")
        installations = {process.stdout.read().split()[-1] for process in processes}
    assert [process.returncode for process in processes] == [0] * 6
    assert len(installations) == 1


def test_a_migration_that_rebuilds_a_table_keeps_the_rows_that_refer_to_it(tmp_path):
    with store_of({"data_dir": tmp_path}) as store:
        with store.write() as connection:
            key = databases.create(connection, "kept").key
            connection.execute(removals.insert().values(image_key=1, database_key=key, sequence=1, created_at=0))
        _, writer = open_engines(store.settings)
        with (
            migrating(writer) as connection,
            Operations(MigrationContext.configure(connection)).batch_alter_table("databases", recreate="always"),
        ):
            pass
        with writer.begin() as connection:
            assert len(connection.execute(removals.select()).all()) == 1
            databases.delete(connection, key)
            assert not connection.execute(removals.select()).all()
        writer.dispose()
