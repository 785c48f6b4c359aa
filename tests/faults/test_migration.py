import sys
from contextlib import ExitStack
from subprocess import PIPE, Popen

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.operations import Operations

from tests.faults.scene import store_of
from tests.support.processes import environment
from texcore_service.store import databases
from texcore_service.store.migrate import migrating
from texcore_service.store.sql import open_engines
from texcore_service.store.tables import removals, schema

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
