"""Path conditions: gitignore patterns, which may start at the home folder or the disk's root."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property, lru_cache

from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from profiles.policy.rules.checks import PATHS, WILDCARD, Fit, matcher, needle_in

# With these limits, no pattern takes long on any path. No disk has a longer path.
MOST_STARS = 2
LONGEST_PATH, LONGEST_NAME, MOST_FOLDERS = 4096, 255, 128
DRIVE = re.compile(r"[A-Za-z]:/")


class Root(Enum):
    ANYWHERE = auto()
    CHECKOUT = auto()
    HOME = auto()
    DISK = auto()


@dataclass(frozen=True)
class Place:
    """A path that a call names, and where `~/` and `/` are on its machine, if we know."""

    path: str
    home: str = ""
    checkout: str = ""

    @cached_property
    def folded(self) -> str:
        return self.path.casefold()

    @cached_property
    def is_readable(self) -> bool:
        names = self.path.split("/")
        is_short = 0 < len(self.path) <= LONGEST_PATH and len(names) <= MOST_FOLDERS
        return is_short and max(map(len, names)) <= LONGEST_NAME and "\0" not in self.path

    @property
    def is_absolute(self) -> bool:
        return self.path.startswith("/") or bool(DRIVE.match(self.path))

    @property
    def is_whole_folder(self) -> bool:
        return self.path.endswith("/")

    def below(self, root: Root, *, ignoring_case: bool = False) -> str | None:
        """The path as seen from that root. None if it is not under it, or we cannot tell."""
        if root is Root.DISK:
            return self.path.lstrip("/") if self.is_absolute else None
        if folder := self.folder_of(root):
            start = folder.rstrip("/") + "/"
            head = self.path[: len(start)]
            is_below = head == start or (ignoring_case and head.lower() == start.lower())
            return self.path[len(start) :] if is_below else None
        if root is Root.HOME:
            return self.path[2:] if self.path.startswith("~/") else None
        leaves = self.is_absolute or self.path.partition("/")[0] in {"~", ".."}
        return None if leaves else self.path

    def folder_of(self, root: Root) -> str:
        return {Root.HOME: self.home, Root.DISK: "/"}.get(root, self.checkout)


class PathPattern:
    def __init__(self, text: str) -> None:
        """Raises ValueError, worded to follow the pattern."""
        self.is_exception = text.startswith("!")
        self.root, self.body = _rooted(text.removeprefix("!"))
        self.names = self.body.rstrip("/").split("/")
        if {"", ".", ".."} & set(self.names):
            raise ValueError("has an empty part, a . or a .. in it")
        stars = (name.count("*") for name in self.names if name != "**")
        if max([self.names[:-1].count("**"), *stars]) > MOST_STARS:
            raise ValueError(f"has more than {MOST_STARS} of * in one name, or of **")
        self.needle = max(map(needle_in, self.names), key=len)
        anchor = "**/" if self.root is Root.ANYWHERE else "/"
        self._exact = _expression(anchor + self.body)

    @cached_property
    def _loose(self) -> re.Pattern[str]:
        return re.compile(self._exact.pattern, re.DOTALL | re.IGNORECASE)

    @cached_property
    def _floating(self) -> re.Pattern[str]:
        return re.compile(_expression("**/" + self.body).pattern, re.DOTALL | re.IGNORECASE)

    def loosely(self, place: Place) -> re.Match[str] | None:
        """Any reading of the pattern that takes in the path, whatever its case."""
        if self.needle not in place.folded:
            return None
        path = place.below(self.root, ignoring_case=True)
        expression = self._loose
        if path is None and not place.folder_of(self.root):
            # On a server's machine, the home folder and the checkout could be anywhere.
            path, expression = place.path.lstrip("/"), self._floating
        elif path is None and (self.root is Root.ANYWHERE or self._could_be_absolute):
            path = place.path.lstrip("/")
        if path is None:
            return None
        # A folder is not always written with its slash.
        return expression.search(path) or expression.search(path.rstrip("/") + "/")

    def strictly(self, place: Place) -> re.Match[str] | None:
        path = place.below(self.root)
        if path is None and self.root is Root.ANYWHERE:
            # `src/` must not excuse all of /usr/src, but `!*.pub` is an exception wherever it is.
            last_name = place.path.rstrip("/").rpartition("/")[2]
            path = place.path.lstrip("/") if self.is_exception else last_name
        if path == "" and self.body == "**":
            path = "."
        return None if path is None else self._exact.search(path)

    def lies_in(self, folder: Place) -> Fit:
        """Whether reaching the whole folder reaches what the pattern names, deeper down."""
        if self.root is Root.ANYWHERE:
            return Fit.NO
        start = folder.folder_of(self.root).casefold()
        below = folder.below(self.root, ignoring_case=True)
        if self.root is Root.CHECKOUT and not below:
            # Searching the whole checkout is everyday work, so that is left to the sandbox.
            is_outside = below is None and self._could_be_absolute
            below = folder.below(Root.DISK) if is_outside else None
        elif below is None and f"{start}/".startswith(folder.folded) and start:
            below = ""
        if below is None:
            return Fit.NO
        reached = below.casefold().split("/")[:-1]
        globs = [name.casefold() for name in self.names]
        if len(reached) >= len(globs) or "**" in globs[: len(reached)]:
            return Fit.NO
        if not all(matcher(glob)(name) for glob, name in zip(globs, reached, strict=False)):
            return Fit.NO
        is_vague = any(WILDCARD.search(glob) and glob.strip("*") for glob in globs[len(reached) :])
        return Fit.MAYBE if is_vague else Fit.YES

    @property
    def _could_be_absolute(self) -> bool:
        """Whoever denies `/etc/shadow` does not mean the checkout's."""
        return self.root is Root.CHECKOUT and not WILDCARD.search(self.names[0])


path_pattern = lru_cache(maxsize=8192)(PathPattern)


class Paths:
    subject = PATHS

    def __init__(self, patterns: Sequence[str]) -> None:
        self._patterns = [path_pattern(pattern) for pattern in patterns]
        self.needles: Sequence[str] = [p.needle for p in self._patterns if not p.is_exception]

    def fits(self, value: Place) -> Fit:
        if value.is_readable:
            return self._last_match(value, generously=True)
        # It is more likely a file's content than a path, unless it holds part of a pattern.
        return Fit.MAYBE if any(needle in value.folded for needle in self.needles) else Fit.NO

    def sure_of(self, value: Place) -> bool:
        is_known = value.is_readable and "*" not in value.path
        return is_known and self._last_match(value, generously=False) is Fit.YES

    def _last_match(self, place: Place, *, generously: bool) -> Fit:
        """As in git, the last pattern wins, but excepting a folder spares no file named before."""
        fit, is_named = Fit.NO, False
        for pattern, how, is_itself in self._matches(place, generously):
            if not pattern.is_exception:
                fit, is_named = max(fit, how), is_itself or is_named
            elif is_itself or not (is_named and generously):
                fit, is_named = Fit.NO, False
        return fit

    def _matches(self, place: Place, generously: bool) -> Iterator[tuple[PathPattern, Fit, bool]]:
        for pattern in self._patterns:
            is_loose = generously != pattern.is_exception
            if found := pattern.loosely(place) if is_loose else pattern.strictly(place):
                is_itself = found.end() >= len(found.string) and not pattern.body.endswith("/")
                yield pattern, Fit.YES, is_itself
            elif is_loose and place.is_whole_folder and (fit := pattern.lies_in(place)):
                yield pattern, fit, False


def _rooted(text: str) -> tuple[Root, str]:
    if text == "~" or text.startswith("~/"):
        return Root.HOME, text[2:] or "**"
    if text.startswith("//") or DRIVE.match(text):
        return Root.DISK, text.removeprefix("//") or "**"
    if text.startswith(("/", "./")):
        return Root.CHECKOUT, text.partition("/")[2] or "**"
    if text.startswith("**/") or "/" not in text.rstrip("/"):
        return Root.ANYWHERE, text.removeprefix("**/") or "**"
    return Root.CHECKOUT, text


def _expression(pattern: str) -> re.Pattern[str]:
    try:
        source, _ = GitIgnoreSpecPattern.pattern_to_regex(pattern)
        if source is not None:
            return re.compile(source, re.DOTALL)  # A folder's name may hold a line break.
    except (ValueError, re.error):
        pass
    raise ValueError("is not a gitignore pattern")
