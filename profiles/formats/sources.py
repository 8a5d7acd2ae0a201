"""The files handed to an import."""

import io
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from django.core.exceptions import ValidationError

from agentsettings.common.validation import require_storable
from agentsettings.common.zips import checkout_name


@dataclass(frozen=True)
class SourceFile:
    path: str
    """Only ever a label. Nothing is read from or written to it."""
    content: bytes
    executable: bool | None = None
    """None if its source cannot say, as a browser or a zip from Windows cannot."""
    within_zip: str = ""
    """If it came in a zip, its path from the folder that holds everything, or from the zip."""

    @cached_property
    def place(self) -> PurePosixPath:
        """Its path from its checkout's folder on, which is the same in a zip of that folder."""
        parts = PurePosixPath(self.within_zip).parts or self.location.parts
        top, *rest = [part for part in parts if part not in {"/", ".."}] or [""]
        return PurePosixPath(checkout_name(top) if self.within_zip else top, *rest)

    @cached_property
    def location(self) -> PurePosixPath:
        return PurePosixPath(self.path.replace("\\", "/"))

    @property
    def suffix(self) -> str:
        return self.location.suffix.lower()

    @property
    def is_litter(self) -> bool:
        """What file managers leave beside people's files."""
        name = self.location.name
        is_macos = "__MACOSX" in self.location.parts or name.startswith("._")
        return is_macos or name in {".DS_Store", "Thumbs.db", "desktop.ini"}

    def text(self) -> str:
        try:
            text = io.TextIOWrapper(io.BytesIO(self.content), encoding="utf-8-sig").read()
        except UnicodeDecodeError:
            raise ValidationError("The file is not UTF-8 text. Save it as UTF-8.") from None
        require_storable(text)
        return text

    def companion_text(self, name: str) -> str:
        """`text`, with `name` in its errors, since the report names only the folder's main file."""
        try:
            return self.text()
        except ValidationError as error:
            raise ValidationError(f"{name}: {error.messages[0]}") from None
