"""Every setting, read from `TEXCORE_<NAME>`."""

from pathlib import Path

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from texcore.limits import Limits


class Settings(BaseSettings, Limits):
    model_config = SettingsConfigDict(env_prefix="TEXCORE_", env_ignore_empty=True)

    data_dir: Path = Path("texcore-data")
    database_url: str | None = None
    storage_url: str | None = None
    broker_url: str | None = None
    weights_dir: Path | None = None
    feature_cache_dir: Path | None = None
    """By default, `features` in the data folder."""
    feature_cache_bytes: NonNegativeInt = 2 << 30
    """0 keeps none."""

    api_key: SecretStr | None = None
    read_key: SecretStr | None = None

    max_request_bytes: PositiveInt = 1 << 30
    """Any request but an upload to a database."""
    max_upload_bytes: PositiveInt = 50 << 30
    """An archive or image that is added to a database, as sent."""
    max_json_bytes: PositiveInt = 128 << 20
    """A JSON body or field, which takes many times its size once parsed."""
    max_matches: PositiveInt = 100_000
    """Regions times `top_k` in one query."""
    max_query_regions: PositiveInt = 10_000
    """Regions in one query."""
    max_query_pixels: PositiveInt = 300_000_000
    """Pixels in the bounding boxes of one query's regions, added up."""
    max_reply_metadata_bytes: PositiveInt = 16 << 20
    """Metadata in the matches of one reply."""
    max_queries: PositiveInt = 64
    """Requests that one process computes or holds waiting before it answers 503."""
    segment_job_pixels: PositiveInt = 4_200_000
    """A larger region is segmented by a job."""
    model_cache_bytes: PositiveInt = 1 << 30
    shared_index_vectors: PositiveInt = 100_000
    """A model with more vectors has its index in files or pgvector, and is searched approximately."""
    min_free_bytes: NonNegativeInt = 256 << 20
    """Room that blobs leave on their disk, so that the database can still be written."""
    upload_idle_seconds: PositiveFloat = 300
    """How long a request's body may pause."""

    lease_seconds: PositiveFloat = 20
    """How long a silent worker keeps its task."""
    sweep_seconds: PositiveFloat = 2
    garbage_seconds: PositiveFloat = 3600
    """How often unnamed blobs are looked for, and how long they are then kept."""
