"""The fields by which a request names many regions of one image, and the limits on the work that they ask for."""

from typing import Annotated, NamedTuple, Self

from pydantic import model_validator

from texcore.errors import InputError
from texcore.region import Region
from texcore.regions import Selection
from texcore_service.api.fields import AS_JSON, File
from texcore_service.api.inputs import AnnotationFields, RegionJson
from texcore_service.pictures import Picture
from texcore_service.settings import Settings

REMEDY = "Send them in several requests"


class ListedRegion(NamedTuple):
    key: str
    label: str | None
    selection: Selection | InputError | None
    """Or why it cannot be read. None is the whole image."""

    @property
    def warnings(self) -> list[str]:
        return list(self.selection.warnings) if isinstance(self.selection, Selection) else []

    def region(self, picture: Picture) -> Region:
        if isinstance(self.selection, InputError):
            raise self.selection
        return picture.image.region(self.selection)


class RegionList(AnnotationFields):
    regions: Annotated[list[RegionJson] | None, AS_JSON] = None
    """Each in any form that `region` takes."""
    annotations: File | None = None
    """Instead of `regions`: an annotation file, or an indexed mask."""

    @model_validator(mode="after")
    def _one_list(self) -> Self:
        if self.regions is not None and self.annotations is not None:
            raise ValueError("send either regions or annotations")
        return self

    @property
    def is_listed(self) -> bool:
        return self.regions is not None or self.annotations is not None

    def listed(self, picture: Picture, name: str | None, settings: Settings) -> list[ListedRegion]:
        annotated = self.annotations_in(self.annotations, picture, name, settings) if self.annotations else []
        count = len(self.regions or annotated)
        settings.check("max_query_regions", count, f"There are {count:,} regions", REMEDY)
        drawn = (_read(str(place), region, picture) for place, region in enumerate(self.regions or ()))
        found, pixels = [], 0
        for listed in (ListedRegion(*annotation) for annotation in annotated) if annotated else drawn:
            if isinstance(listed.selection, Selection):
                pixels += listed.selection.box.width * listed.selection.box.height
                settings.check("max_query_pixels", pixels, f"The regions span {pixels:,} pixels or more", REMEDY)
            found.append(listed)
        return found


def _read(key: str, region: object, picture: Picture) -> ListedRegion:
    try:
        return ListedRegion(key, None, picture.select(region))
    except InputError as error:
        return ListedRegion(key, None, error)
