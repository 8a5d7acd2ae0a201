"""The files handed to an import."""

import io
import re
import stat
import zipfile
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from django.conf import settings
from django.core.exceptions import ValidationError

from agentsettings.common.validation import require_storable
from agentsettings.common.zips import checkout_name

BOUNDED_METHODS = {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}
TOOLING_FOLDER = re.compile(r"(^|/)(\.git|\.venv|node_modules|__pycache__)/")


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


def unzip(
    archive: SourceFile, *, room: int, most: int = 0
) -> tuple[list[SourceFile], dict[str, str]]:
    """The archive's files, if they fit in `room` bytes, and why any path was passed over."""
    most = most or settings.DATA_UPLOAD_MAX_NUMBER_FILES
    limit = max(room, settings.UPLOAD_MAX_SIZE)
    try:
        with zipfile.ZipFile(io.BytesIO(archive.content)) as zipped:
            members, passed_over = _sorted_out(zipped.infolist())
            if len(members) + len(passed_over) > most:
                raise ValidationError(f"The zip holds more than {most:,} files.")
            if sum(member.file_size for member in members) > room:
                raise ValidationError(f"Unpacked, the import would be over {limit // 2**20} MB.")
            # With other methods, Python cannot limit how much it unpacks at once.
            if any(member.compress_type not in BOUNDED_METHODS for member in members):
                raise ValidationError("The zip is not compressed with Deflate. Zip it again.")
            # Reading only the declared size defeats an archive that understates it.
            files = [
                SourceFile(
                    f"{archive.path}/{m.filename}",
                    zipped.open(m).read(m.file_size),
                    executable=_is_executable(m),
                )
                for m in members
            ]
            return files, {f"{archive.path}/{path}": why for path, why in passed_over.items()}
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError):
        raise ValidationError("The zip is damaged or encrypted.") from None


def _is_executable(entry: zipfile.ZipInfo) -> bool | None:
    mode = entry.external_attr >> 16
    return bool(mode & stat.S_IXUSR) if mode else None


def _sorted_out(entries: list[zipfile.ZipInfo]) -> tuple[list[zipfile.ZipInfo], dict[str, str]]:
    members, passed_over = [], {}
    for entry in entries:
        if tooling := TOOLING_FOLDER.search(entry.filename):
            passed_over[entry.filename[: tooling.end() - 1]] = "This folder is never searched."
        elif stat.S_ISLNK(entry.external_attr >> 16):
            passed_over[entry.filename] = "It is a link, and the zip holds only where it leads."
        elif not entry.is_dir():
            members.append(entry)
    return members, passed_over
