"""The pictures that a model learns from. They load on demand, so a collection need not fit in memory."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Self

from numpy.typing import ArrayLike

from texcore.region import Region


@dataclass(frozen=True, eq=False)
class Reference:
    id: str
    label: str | None
    shape: tuple[int, int]
    """(height, width) of the region that `load` returns."""
    area: int
    """Pixels inside its mask."""
    load: Callable[[], Region]
    """May fetch and decode a file each time, and may be called from any thread."""
    metadata: Mapping[str, object] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        id: str,
        label: str | None,
        image: ArrayLike,
        mask: ArrayLike | None = None,
        metadata: Mapping[str, object] | None = None,
    ) -> Self:
        """From plain arrays."""
        region = Region.of(image, mask).trimmed()
        return cls(id, label, (region.box.height, region.box.width), region.area, lambda: region, metadata or {})
