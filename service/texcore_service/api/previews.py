"""Looking at a picture: what its file holds, and any window of it at any zoom."""

from dataclasses import replace
from typing import Annotated, ClassVar

from fastapi import APIRouter, Request, Response
from pydantic import Field, NonNegativeInt, PositiveInt

from texcore.errors import InputError
from texcore.images import Image, preview_window
from texcore.region import Box, numbered_channels
from texcore_service.api.bodies import with_body
from texcore_service.api.context import Context, Service
from texcore_service.api.fields import AS_JSON, FORM, JSON
from texcore_service.api.inputs import ImageFields
from texcore_service.api.openapi import PNG, documented, file_reply
from texcore_service.replies.images import ImageInfo

router = APIRouter()


class Viewed(ImageFields):
    """With `image_id`, the whole picture that the reference lies in."""

    FIXED_WHEN_STORED: ClassVar[tuple[str, ...]] = ()

    def whole(self, context: Context) -> Image:
        picture = self.stored(context.store, keep=True) if self.image is None else self.picture(context.store)
        return replace(picture, layer=self.layer_over(picture.layer)).image


class NewPreview(Viewed):
    bbox: Annotated[tuple[NonNegativeInt, NonNegativeInt, PositiveInt, PositiveInt] | None, AS_JSON] = None
    """x, y, width and height: only this window, clipped to the picture."""
    size: int | None = Field(None, ge=8, le=100_000)
    """The longest side, at most."""


@router.post("/preview", openapi_extra=documented(NewPreview, FORM, JSON), **file_reply(PNG))
async def preview_image(context: Service, request: Request) -> Response:
    """Any image as the service reads it, as an 8-bit PNG. `Image-Width` and `Image-Height` give its full size."""

    def draw(body: NewPreview) -> Response:
        image = body.whole(context)
        headers = {"Image-Width": str(image.width), "Image-Height": str(image.height)}
        return Response(preview_window(image, clipped(body.bbox, image), body.size), headers=headers, media_type=PNG)

    return await with_body(request, NewPreview, draw)


@router.post("/image-info", openapi_extra=documented(Viewed, FORM, JSON))
async def image_info(context: Service, request: Request) -> ImageInfo:
    """An image's pages, channels, levels, pixel size and place on the map."""

    def inspect(body: Viewed) -> ImageInfo:
        image = body.whole(context)
        page = image.on_page(0) if image.page is None and image.raster.page_count > 1 else image
        corner, place = page.window(Box(0, 0, 1, 1), alone=True), image.georeference
        return ImageInfo(
            width=image.width,
            height=image.height,
            pixel_size=image.pixel_size,
            media_type=image.media_type,
            page_count=image.raster.page_count,
            channels=list(corner.channel_names or numbered_channels(corner.pixels.shape[2])),
            levels=[(level.width, level.height) for level in image.levels],
            crs=place and place.crs,
            transform=place and place.transform,
        )

    return await with_body(request, Viewed, inspect)


def clipped(bbox: tuple[int, ...] | None, image: Image) -> Box:
    box = image.box.intersection(Box(*bbox)) if bbox else image.box
    if box is None:
        raise InputError("region_outside", f"The `bbox` lies outside the {image.width} × {image.height} image.")
    return box
