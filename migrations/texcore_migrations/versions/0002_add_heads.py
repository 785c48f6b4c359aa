"""Add heads that are fitted on demand, reserved version numbers, job descriptions and kinds of orphan."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

Key = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    _add_heads()
    _restart_jobs()
    _pin_segmentation_jobs()
    op.add_column("model_names", sa.Column("reserved", sa.JSON()))
    op.add_column("jobs", sa.Column("description", sa.Text(), nullable=False, server_default=""))
    op.add_column("orphans", sa.Column("kind", sa.Text(), nullable=False, server_default="found"))


def _add_heads() -> None:
    op.create_table(
        "heads",
        sa.Column("version_key", Key, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("blob", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["version_key"], ["versions.key"], op.f("fk_heads_version_key"), ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("version_key", "name", name=op.f("pk_heads")),
    )
    op.create_index(op.f("ix_heads_blob"), "heads", ["blob"])
    op.create_index(op.f("ix_jobs_fingerprint"), "jobs", ["fingerprint"])
    connection, versions = op.get_bind(), sa.table("versions", sa.column("key"), sa.column("record", sa.JSON()))
    for key, record in connection.execute(sa.select(versions)).all():
        has_pixels = record["can_segment"] and record["method"] in ("default", "patchnet")
        record["heads"] = [{"name": "pixels", "fitted": True, "validation": None, "error": None}] if has_pixels else []
        connection.execute(sa.update(versions).where(versions.c.key == key).values(record=record))


def _restart_jobs() -> None:
    """Their stages have changed, so what an unfinished job has done cannot be carried on."""
    op.execute("DELETE FROM tasks WHERE stage <> 'prepare'")
    op.execute("UPDATE tasks SET state = 'queued', due_at = 0, progress = 0, blob = NULL")


def _pin_segmentation_jobs() -> None:
    """An unfinished one names its model by the version's key."""
    connection, versions = op.get_bind(), sa.table("versions", sa.column("key"), sa.column("blob"))
    jobs = sa.table("jobs", *map(sa.column, ("key", "kind", "state")), sa.column("request", sa.JSON()))
    unfinished = sa.and_(jobs.c.kind == "segmentation", jobs.c.state.in_(["queued", "running"]))
    for key, request in connection.execute(sa.select(jobs.c.key, jobs.c.request).where(unfinished)).all():
        request["version_key"] = connection.scalar(
            sa.select(versions.c.key).where(versions.c.blob == request["model_blob"])
        )
        connection.execute(sa.update(jobs).where(jobs.c.key == key).values(request=request))
