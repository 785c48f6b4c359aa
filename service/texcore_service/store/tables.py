"""The schema. A change here needs a migration; a test compares the two. Times are seconds on the database's clock."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
)

schema = MetaData(
    naming_convention={
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "pk": "pk_%(table_name)s",
    }
)
Key = BigInteger().with_variant(Integer, "sqlite")


def _keyed(name: str, *parts: Column[Any] | Index | UniqueConstraint) -> Table:
    """A table whose `key` rises and is never used again, so caches and cursors can hold it."""
    return Table(name, schema, Column("key", Key, primary_key=True), *parts, sqlite_autoincrement=True)


facts = Table("facts", schema, Column("name", Text, primary_key=True), Column("value", Text, nullable=False))

databases = _keyed(
    "databases",
    Column("name", Text, nullable=False, unique=True),
    # Raised by every change to the images or descriptors. Its row lock puts those changes in commit order.
    Column("sequence", BigInteger, nullable=False),
    Column("created_at", Double, nullable=False),
)

# Only a row's label and metadata ever change: replacing an image deletes its row and inserts another.
images = _keyed(
    "images",
    Column("database_key", ForeignKey("databases.key", ondelete="CASCADE"), nullable=False),
    Column("id", Text, nullable=False),
    Column("picture", Text, nullable=False),  # the id that the references of one annotated picture share
    Column("label", Text),
    Column("metadata", JSON, nullable=False),
    Column("blob", Text, nullable=False, index=True),
    Column("sha256", Text, nullable=False),
    Column("origin", Text),  # a digest of the file with its mask or annotations, so that an upload can resume
    Column("layer", JSON, nullable=False),  # the page and bands to read
    Column("selection", LargeBinary),
    Column("width", Integer, nullable=False),
    Column("height", Integer, nullable=False),
    Column("bbox", JSON, nullable=False),
    Column("pixels", BigInteger, nullable=False),
    Column("created_at", Double, nullable=False),
    UniqueConstraint("database_key", "id"),
    Index(None, "database_key", "picture"),
    Index(None, "database_key", "key"),
    Index(None, "database_key", "label", "key"),
)

removals = Table(
    "removals",
    schema,
    Column("image_key", Key, primary_key=True, autoincrement=False),
    Column("database_key", ForeignKey("databases.key", ondelete="CASCADE"), nullable=False),
    Column("sequence", BigInteger, nullable=False),
    Column("created_at", Double, nullable=False),
    Index(None, "database_key", "sequence"),
)

# Outlives a model's versions, so that `name@3` never comes to mean another model.
model_names = Table(
    "model_names",
    schema,
    Column("name", Text, primary_key=True),
    Column("last_number", Integer, nullable=False),
    Column("reserved", JSON),  # numbers by job id, for the jobs that a later one has overtaken
)

versions = _keyed(
    "versions",
    Column("name", Text, nullable=False),
    Column("number", Integer),  # null while its job is still describing the references
    Column("job_id", Text, nullable=False, unique=True),
    Column("database_key", ForeignKey("databases.key", ondelete="SET NULL"), index=True),
    Column("blob", Text, nullable=False, index=True),
    Column("manifest_blob", Text, index=True),
    Column("record", JSON, nullable=False),
    Column("behind", Boolean, nullable=False),  # some images have no descriptors yet
    Column("created_at", Double, nullable=False),
    UniqueConstraint("name", "number"),
)

heads = Table(
    "heads",
    schema,
    Column("version_key", ForeignKey("versions.key", ondelete="CASCADE"), primary_key=True),
    Column("name", Text, primary_key=True),
    Column("blob", Text, nullable=False, index=True),
)

descriptors = Table(
    "descriptors",
    schema,
    Column("version_key", ForeignKey("versions.key", ondelete="CASCADE"), primary_key=True),
    Column("image_key", ForeignKey("images.key", ondelete="CASCADE"), primary_key=True, index=True),
    Column("sequence", BigInteger, nullable=False),
    Column("vectors", LargeBinary, nullable=False),  # little-endian float32, a row a tile
    Column("boxes", LargeBinary, nullable=False),  # little-endian int32, four a tile
    Index(None, "version_key", "sequence", "image_key"),
)

jobs = _keyed(
    "jobs",
    Column("id", Text, nullable=False, unique=True),
    Column("kind", Text, nullable=False),
    Column("subject", Text, nullable=False),
    Column("database_key", Key),
    Column("description", Text, nullable=False, server_default=""),
    Column("state", Text, nullable=False),
    Column("progress", Double, nullable=False),  # as it was at the end; until then its tasks have it
    Column("request", JSON, nullable=False),
    Column("result", JSON(none_as_null=True)),
    Column("error", JSON(none_as_null=True)),
    Column("input_blob", Text, index=True),
    Column("output_blob", Text, index=True),
    Column("idempotency_key", Text, unique=True),
    Column("fingerprint", Text, nullable=False, index=True),
    Column("created_at", Double, nullable=False),
    Column("ended_at", Double),
    Index(None, "state", "key"),
)

# One part of one stage of a job. A job's tasks are deleted when it ends, so this table stays small.
tasks = _keyed(
    "tasks",
    Column("job_key", ForeignKey("jobs.key", ondelete="CASCADE"), nullable=False),
    Column("stage", Text, nullable=False),
    Column("part", Integer, nullable=False),
    Column("state", Text, nullable=False),  # queued, running or done
    Column("due_at", Double, nullable=False),  # when a queued task may start, or a running one's lease ends
    Column("worker", Text),
    Column("attempt", Integer, nullable=False),
    Column("deaths", Integer, nullable=False),
    Column("weight", Double, nullable=False),
    Column("progress", Double, nullable=False),
    Column("blob", Text),
    UniqueConstraint("job_key", "stage", "part"),
    Index(None, "state", "part", "key"),
)

orphans = Table(
    "orphans",
    schema,
    Column("blob", Text, primary_key=True),
    Column("seen_at", Double, nullable=False),
    Column("kind", Text, nullable=False, server_default="found"),
)
