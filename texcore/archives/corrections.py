"""What a user may say about a data set, where its layout is read wrongly or cannot be told."""

import json
import unicodedata

from pydantic import BaseModel, ConfigDict, Field, field_validator


class Corrections(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    class_level: int | None = Field(None, ge=-100, le=100)
    """Which folder of an image's id is its class: 1 is the outermost, -1 the image's own, and 0 none."""
    label: str | None = Field(None, max_length=500)
    """One class for every image, which then leads its id. Empty for no class."""
    label_column: str | None = Field(None, max_length=500)
    """The column of a table, or the field of a JSON file beside an image, that holds the class."""
    rename: dict[str, str] = Field(default_factory=dict, max_length=10_000)
    """New names for classes. Classes that get the same name are merged, and an empty name is no class."""
    ignore: list[str] = Field(default_factory=list, max_length=100)
    """Patterns, such as `*/thumbnails/*`, for the paths of files to leave out."""
    pair_masks: bool = True
    """Whether files named as `a_mask.png` or `masks/a.png` are masks. `a.mask.png` always is."""
    encoding: str | None = None
    """Of file names and text files that are not Unicode, such as `cp932`, `gbk` or `cp1252`."""

    @field_validator("encoding")
    @classmethod
    def _known(cls, encoding: str | None) -> str | None:
        try:
            b"a".decode(encoding or "utf-8", "replace")
        except LookupError, ValueError:
            raise ValueError("it is not a known encoding; try one such as cp932, gbk or cp1252") from None
        return encoding

    def text_of(self, data: bytes) -> str:
        """What does not decode is U+FFFD."""
        unicode = json.detect_encoding(data)
        return data.decode(self.encoding or unicode if unicode == "utf-8" else unicode, "replace")

    def renamed(self, label: str | None) -> str | None:
        return label and (unicodedata.normalize("NFC", self.rename.get(label, label)).strip() or None)


NO_CORRECTIONS = Corrections()
