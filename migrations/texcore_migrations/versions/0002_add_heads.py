"""Keep the heads that are fitted on demand."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

Key = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    _add_heads()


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
