"""What an adapter is given and gives back, and the helpers that adapters share."""

import json
import os
import re
import shutil
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal

import click
import json5

from capabilities.agents import Agent
from governor.protocol.outcomes import Line, Outcome, Request
from governor.protocol.plan import Plan
from governor.runner.checkout import checkout_around
from governor.runner.dialects.transcripts import Reply, events_in
from governor.runner.dialects.usage import new_requests
from governor.runner.hooks.dialect import Dialect, Json
from governor.runner.hooks.helper import Hook
from governor.runner.locks.clis import Wanted
from governor.runner.skill_folders import SkillFolders
from profiles.policy.listing import SEARCH
from profiles.policy.locks import NO_LOCKS, Locks
from profiles.policy.skills import MAX_SKILLS_LISTED

TOKEN_VARIABLE = "AGENTSETTINGS_RUN_TOKEN"
GATEWAY = "gw"
# A call can be held for as long as an approval takes.
CALL_TIMEOUT_SECONDS = 24 * 60 * 60


@dataclass(frozen=True)
class Job:
    plan: Plan
    prompt: str
    interactive: bool
    directory: Path
    """Where the agent works. Nothing of ours is written there."""
    scratch: Path
    """Private to the run and its follow-ups, and kept so that they can resume its conversation."""
    servers: Mapping[str, str]
    """The URL of each MCP server by name, `GATEWAY` among them. All take the run's token."""
    environment: Mapping[str, str]
    """The user's variables without our own settings, plus the run's token in `TOKEN_VARIABLE`."""
    hidden: tuple[Path, ...] = ()
    """Folders to deny the agent, where its CLI can."""
    conversation: str | None = None
    """The CLI's id for a conversation to carry on."""
    arguments: Sequence[str] = ()
    """What followed `--`. They go after the adapter's own."""
    hook: Hook = field(default_factory=Hook)
    """The CLI must run it for every call to a tool."""
    to_lock: Wanted = field(default_factory=Wanted)
    """What is left to the CLI's own sandbox. On a runner that has one, nothing is."""
    skills: SkillFolders | None = None
    """None if it has no skills."""

    @property
    def locks(self) -> Locks:
        return self.plan.get("locks", NO_LOCKS)

    @property
    def checkout(self) -> list[Path]:
        """The folders from the repository's root down to the directory."""
        folders = [self.directory, *self.directory.parents]
        return folders[folders.index(checkout_around(self.directory)) :: -1]

    @property
    def trusts_checkout(self) -> bool:
        """Whether the CLI may load the repository's own settings, which can run commands."""
        return bool(self.plan.get("trusts_checkout"))

    def is_kept_loaded(self, server: str) -> bool:
        """With tool search the gateway lists only a few, so a CLI should not defer those too."""
        return server == GATEWAY and SEARCH in self.plan["tools"]

    def loads(self, scope: Literal["global", "project"]) -> bool:
        """Whether the CLI should read that scope's AGENTS.md or CLAUDE.md files."""
        return scope in self.plan["instruction_scopes"]

    @property
    def unlisted_skills(self) -> Sequence[str]:
        """Our prompt leaves these to `skill.search`. Some CLIs would list them in every request."""
        return self.plan["skills"][MAX_SKILLS_LISTED:]

    def skills_beside_ours(self, *places: str) -> list[Path]:
        """The SKILL.md of each skill in those folders, in the home and in the checkout."""
        folders = (start / place for start in [Path.home(), *self.checkout] for place in places)
        depths = ("SKILL.md", "*/SKILL.md", "*/*/SKILL.md")
        return sorted({file for each in folders for depth in depths for file in each.glob(depth)})

    def link_skills(self, link: Path) -> None:
        """Puts the run's skills where a CLI looks for its user's."""
        if link.is_symlink():
            link.unlink()
        shutil.rmtree(link, ignore_errors=True)
        if self.skills:
            link.symlink_to(self.skills.path)

    def write_base_prompt(self) -> str | None:
        """The path of the prompt that replaces the CLI's own, if the plan has one."""
        if not self.plan["base_prompt"]:
            return None
        (path := self.scratch / "base-prompt.md").write_text(self.plan["base_prompt"], "utf-8")
        return str(path)


@dataclass(frozen=True)
class Invocation:
    arguments: list[str]
    """Those after the program's name. Anyone on the machine can read them."""
    environment: Mapping[str, str] = field(default_factory=dict)
    """Added to the job's."""
    stdin: str = ""
    protected: tuple[Path, ...] = ()
    """The settings that name the hook. A sandbox keeps the agent from changing them."""
    providers: tuple[str, ...] = ()
    """The URLs of its model and its sign-in, which stay open where rules list hosts."""
    notices: tuple[str, ...] = ()
    """For the run's output, before the CLI starts."""


class Adapter(ABC):
    """One attempt at a job with one CLI. It says how to start the CLI, but starts nothing."""

    program: ClassVar[str]
    package: ClassVar[str]
    """The npm package that installs the program."""
    dialect: ClassVar[Dialect]
    transcripts: "Transcripts | None" = None
    """Without them, its usage is known only when it has exited."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.conversation = job.conversation

    @classmethod
    def in_sandbox(cls, job: Job) -> Job:
        """The sandbox hides the user's home, so a CLI that writes there needs another place."""
        return job

    @classmethod
    def can_prompt(cls, job: Job) -> bool:
        """Whether the hook can leave a question to the CLI's own prompt."""
        return job.interactive and Agent(job.plan["agent"]).traits.enforcement.prompts

    def new_requests(self, idle: bool) -> list[Request]:
        """Asked while the CLI runs: those that it has made since it was last asked."""
        return self.transcripts.new_requests(idle) if self.transcripts else []

    def out_of_quota(self) -> bool:
        """Asked while the CLI runs, to stop one that would otherwise keep retrying."""
        return False

    @abstractmethod
    def prepare(self) -> Invocation:
        """Writes the CLI's configuration into the scratch folder."""

    @abstractmethod
    def read(self, event: dict[str, Any]) -> Iterable[Line]:
        """Takes each JSON line that a headless CLI prints, and says what people should see."""

    @abstractmethod
    def outcome(self, exit_code: int, stderr: str) -> Outcome:
        """How the attempt ended. A CLI may exit with 0 even though it failed."""


class Transcripts:
    """The files in which a CLI records its conversations, and so the tokens that it used.

    Make this before the CLI starts, so that a resumed conversation is not counted again.
    """

    def __init__(
        self, reply_in: Callable[[Json], Reply | None], folder: Path, *patterns: str
    ) -> None:
        self.reply_in, self.folder, self.patterns = reply_in, folder, patterns
        self.sizes = {path: path.stat().st_size for path in self._paths()}
        offsets = {str(path): size for path, size in self.sizes.items()}
        self._progress: Json = {"since": time.time(), "offsets": offsets}

    def new_requests(self, idle: bool) -> list[Request]:
        """Those since it was last asked. It reads only what has been added."""
        return new_requests(self._paths(), self.reply_in, self._progress, idle=idle)

    def new_events(self) -> Iterator[dict[str, Any]]:
        for path in self._paths():
            with suppress(OSError), path.open("rb") as file:
                file.seek(self.sizes.get(path, 0))
                yield from events_in(file)

    def _paths(self) -> list[Path]:
        found = (path for pattern in self.patterns for path in self.folder.glob(pattern))
        return sorted(filter(os.path.isfile, found))


def settings_in(file: Path) -> dict[str, Any]:
    """A CLI's JSON settings, which may have comments. A file that is not there has none."""
    try:
        text = file.read_text("utf-8-sig") if file.is_file() else ""
        return dict(json5.loads(text)) if text.strip() else {}
    except (ValueError, TypeError, RecursionError) as error:
        raise click.ClickException(f"Cannot read {file}: {error}") from None


def skill_names(documents: Iterable[Path]) -> list[str]:
    """Each skill goes by its folder's name, or by the one in its front matter."""
    names = set()
    for file in filter(Path.is_file, documents):
        with suppress(OSError), file.open(encoding="utf-8-sig", errors="replace") as text:
            named = re.findall(r"""(?m)^name:\s*["']?([^"'\n]*[^"'\s])""", text.read(10_000))
            names |= {file.parent.name, *named[:1]}
    return sorted(names)


def link_login(theirs: Path, ours: Path, names: Iterable[str]) -> None:
    """Links the user's login files into our folder, so that no copy of them is made."""
    ours.mkdir(mode=0o700, parents=True, exist_ok=True)
    for name in names:
        if (theirs / name).exists():
            (ours / name).unlink(missing_ok=True)
            (ours / name).symlink_to(theirs.absolute() / name)


def base_urls(environment: Mapping[str, str], names: str, *dotenv_files: Path) -> list[str]:
    """The values of the variables that match `names`, which may also be set in those files."""
    variables = list(environment.items())
    for file in filter(Path.is_file, dotenv_files):
        text = file.read_text("utf-8-sig", errors="replace")
        variables += re.findall(r"""(?m)^\s*(?:export\s+)?(\w+)\s*=\s*["']?([^\s"']+)""", text)
    return [value for name, value in variables if value and re.fullmatch(names, name)]


def google_cloud(region: str) -> list[str]:
    hosts = ["aiplatform", f"{region}-aiplatform", "oauth2"]
    return [f"https://{host}.googleapis.com" for host in hosts]


def tool_line(name: str, arguments: Any) -> Line:
    return Line("tool", f"{name} {json.dumps(arguments, ensure_ascii=False)}")
