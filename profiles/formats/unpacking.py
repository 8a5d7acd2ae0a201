"""From what was uploaded to the files that the formats are offered."""

import io
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath

from agentsettings.common import checkouts
from agentsettings.common.characters import storable
from agentsettings.common.configuration import LOCK_FILE
from agentsettings.common.skill_files import CREDENTIAL_PATH, MAX_FILE_BYTES, MB
from agentsettings.common.zips import UNSENT, BadZip, Zip
from profiles.formats.native.folders import is_schema
from profiles.formats.reading import Item, Kind, Status
from profiles.formats.sources import SourceFile

MOST_FILES, MOST_BYTES = 20_000, 96 * MB
"""Of those chosen from an import's zips. Copies of a file take their bytes once."""
FOLDER = "folder.agentsettings.zip"
"""The Import page sends a folder as a zip of this name, which the report leaves out of paths."""
FOR_THE_PAGE = {
    "name": FOLDER,
    "unsent": UNSENT,
    "largest": MAX_FILE_BYTES,
    "tooling": checkouts.TOOLING,
    "secret": CREDENTIAL_PATH,
    "candidates": checkouts.CANDIDATES,
    "ownsFolder": checkouts.OWNS_FOLDER,
    "besidePrompt": checkouts.BESIDE_A_PROMPT,
    "reference": checkouts.REFERENCE.pattern,
    "usualInASkill": checkouts.USUAL_IN_A_SKILL,
    "notATopSkills": checkouts.NOT_A_TOP_SKILLS.pattern,
}
"""What import-folder.js chooses by."""


@dataclass
class Unpacked:
    files: list[SourceFile] = field(default_factory=list)
    items: list[Item] = field(default_factory=list)
    """What could not be unpacked, or was passed over."""
    losses: dict[str, str] = field(default_factory=dict)
    """By the path of a folder's main file, a note on what was left out of the folder."""
    contents: dict[bytes, bytes] = field(default_factory=dict)

    def add_zip(self, upload: SourceFile) -> None:
        archive = Zip(io.BytesIO(upload.content), upload.location.name)
        choice = archive.choice()

        def label(path: str) -> str:
            return storable((upload.path + archive.within(path)).removeprefix(f"{FOLDER}/"))

        if len(self.files) + len(choice.files) > MOST_FILES:
            raise BadZip(f"It holds more than {MOST_FILES:,} files to import. Import it in parts.")
        files, contents = [], dict(self.contents)
        room = MOST_BYTES - sum(map(len, contents))
        for path, file in choice.files.items():
            content = file.read()
            room -= 0 if content in contents else len(content)
            if room < 0:
                raise BadZip(f"Unpacked, the import would be over {MOST_BYTES // MB} MB.")
            content = contents.setdefault(content, content)
            files.append(SourceFile(label(path), content, file.executable, storable(path)))
        self.files, self.contents = self.files + files, contents
        self.losses |= {label(main): storable(note) for main, note in choice.losses().items()}
        for path, notes in choice.report(archive.top):
            self.add_item(label(path), Status.SKIPPED, list(map(storable, notes)))

    def add_item(self, path: str, status: Status, notes: list[str]) -> None:
        self.items.append(Item(path, Kind.PROFILE, PurePosixPath(path).stem, status, notes))


def unpack(uploads: Iterable[SourceFile]) -> Unpacked:
    """Replaces each zip with what it holds to import, unless it is one of a skill's files."""
    files = [replace(upload, path=storable(upload.path)) for upload in uploads]
    skills = {f.location.parent for f in files if checkouts.matches(checkouts.OWNS_FOLDER, f.path)}
    unpacked = Unpacked()
    for file in files:
        if file.suffix != ".zip" or file.is_litter or skills & set(file.location.parents):
            unpacked.files.append(file)
            continue
        try:
            unpacked.add_zip(file)
        except BadZip as error:
            unpacked.add_item(file.path, Status.FAILED, [str(error)])
    own = (file for file in unpacked.files if not (file.is_litter or is_schema(file)))
    unpacked.files = [file for file in own if file.location.name != LOCK_FILE]
    return unpacked
