"""What databases and models may be called: text that a path can hold as it is."""

from typing import Annotated

from pydantic import Field

NAME_PATTERN = r"\w[\w .-]{0,99}"
NAME_RULE = "a name starts with a letter or digit, and has up to 100 of those, spaces, dots, hyphens or underscores"

Name = Annotated[str, Field(pattern=f"^{NAME_PATTERN}$", examples=["fabrics"])]
ModelName = Annotated[str, Field(pattern=f"^{NAME_PATTERN}(@[0-9]{{1,9}})?$", examples=["demo"])]
