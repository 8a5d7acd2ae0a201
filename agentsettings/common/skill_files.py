"""What a skill's folder may hold. The server checks it on saving, and a client before writing."""

import codecs
import re
import unicodedata
from collections.abc import Iterable, Iterator

MB = 1024 * 1024
MAX_FILE_BYTES = 8 * MB
MAX_SKILL_BYTES, MAX_SKILL_FILES = 16 * MB, 1_000
MAX_WORKSPACE_BYTES, MAX_WORKSPACE_FILES = 64 * MB, 10_000
MAX_PATH_BYTES = 255

# Controls, invisible formatting such as a right-to-left override, surrogates and line breaks.
UNSEEN = {"Cc", "Cf", "Cs", "Zl", "Zp"}
LITTER = re.compile(
    r"\.git|\.venv|node_modules|__pycache__|__macosx|\._.*|\.ds_store|thumbs\.db|desktop\.ini"
)
EXPORTS_OWN = re.compile(r".*\.agentsettings(\.schema)?\.json|agentsettings\.lock")
# The Import page uses this too, so JavaScript must read it. It ignores case.
CREDENTIAL_PATH = (
    r"(^|/)([^/]*(?<!example)(?<!sample)(?<!template)\.env"
    r"|\.env\.(?![^/]*(example|sample|template|dist)$)[^/]*|\.envrc|[._]netrc|\.npmrc|\.pypirc"
    r"|\.git-credentials|\.pgpass|\.aws/credentials|id_(rsa|dsa|ecdsa|ed25519)(_sk)?"
    r"|[^/]+(?<!public)\.key|[^/]+\.(p12|pfx|jks|ppk))$"
)


def path_problem(path: str) -> str | None:
    """Why no file may have this path within a skill's folder, worded to follow the path."""
    if any(unicodedata.category(character) in UNSEEN for character in path):
        return "has a control or invisible character"
    if len(path.encode()) > MAX_PATH_BYTES:
        return f"is longer than {MAX_PATH_BYTES} bytes"
    if "\\" in path:
        return "has a backslash. Put / between folders"
    if re.match(r"/|[A-Za-z]:", path) or ".." in path.split("/"):
        return "leads out of the skill's folder"
    names = _on_any_disk(path).split("/")
    if "" in names:
        return "has a file or folder with no name"
    if "skill.md" in names:
        return "would be read as a skill of its own"
    if is_litter(path):
        return "is something that a tool or file manager leaves behind"
    if EXPORTS_OWN.fullmatch(names[-1]):
        return "has a name that exports keep for their own files"
    return None


def is_litter(path: str) -> bool:
    return any(map(LITTER.fullmatch, _on_any_disk(path).split("/")))


def path_problems(paths: Iterable[str]) -> Iterator[str]:
    """A sentence for each path that is wrong by itself, or that some disk confuses with another."""
    seen: dict[str, str] = {}
    for path in paths:
        if problem := path_problem(path):
            yield f"{quoted(path)} {problem}."
            continue
        folders = [path[: slash.end()] for slash in re.finditer("/", path)]
        for entry in [*folders, path]:
            key = _on_any_disk(entry.removesuffix("/"))
            if key in seen and (seen[key] != entry or entry == path):
                yield f"“{entry}” and “{seen[key]}” would have the same name on some disks."
                break
            seen[key] = entry


def text_in(content: bytes) -> str | None:
    """None unless it is UTF-8, or UTF-16 with a byte order mark."""
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = content.decode("utf-16" if is_wide else "utf-8-sig")
    except UnicodeDecodeError:
        return None
    return None if "\0" in text else text


def quoted(path: str) -> str:
    """For a message, even if the path is unfit to be shown."""
    shown = ("?" if unicodedata.category(c) in UNSEEN else c for c in path[:MAX_PATH_BYTES])
    return f"“{''.join(shown)}”"


def _on_any_disk(path: str) -> str:
    """macOS ignores case and how accents are composed. Windows also drops a final dot or space."""
    folded = unicodedata.normalize("NFD", unicodedata.normalize("NFD", path).casefold())
    return "/".join(name.rstrip(". ") for name in folded.split("/"))
