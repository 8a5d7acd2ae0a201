"""Keeping git at work beside locked files, which it would take for changed and fail to add."""

import re
import subprocess
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from governor.runner.locks.files import LockedFiles

# It takes the marks off when its input closes, so even a launcher that is killed leaves none.
SKIP_WORKTREE = r"""
git() { command git -c core.fsmonitor=false -c core.hooksPath=/dev/null --literal-pathspecs "$@"; }
mark() {
    for try in 1 2 3 4 5; do  # Another git may have the index.
        printf '%s\n' "$files" | git update-index "$1" --stdin && return
        sleep 1
    done
}
trap '' PIPE
files=$(git ls-files -t -- "$@" | sed -n 's/^H //p')
[ -n "$files" ] || exit
mark --skip-worktree
echo
read -r nothing
mark --no-skip-worktree
"""


@contextmanager
def tracked_files_skipped(
    locked: LockedFiles, environment: Mapping[str, str], confine: Callable[[list[str]], list[str]]
) -> Iterator[None]:
    """Meanwhile git takes the unreadable files that it tracks to be as they are in its index."""
    if not (names := _unreadable_in_checkout(locked)):
        yield
        return
    with subprocess.Popen(
        confine(["/bin/sh", "-c", SKIP_WORKTREE, "skip", *names]),
        cwd=locked.checkout,
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as marker:
        assert marker.stdout
        marker.stdout.readline()
        yield


def ignoring(
    locked: LockedFiles, others: Iterable[str], file: Path, environment: Mapping[str, str]
) -> dict[str, str]:
    """Variables that make git ignore the unreadable files, as well as what its user ignores."""
    if not (names := [*_unreadable_in_checkout(locked), *others]):
        return {}
    lines = ["/" + re.sub(r"[][*?\\ ]", r"\\\g<0>", name).replace("\n", "?") for name in names]
    text = "\n".join([_users_own(locked.checkout, environment), *lines, ""])
    file.unlink(missing_ok=True)
    file.write_text(text, errors="surrogateescape")
    earlier = environment.get("GIT_CONFIG_COUNT", "")
    number = int(earlier) if earlier.isdecimal() else 0
    return {
        "GIT_CONFIG_COUNT": str(number + 1),
        f"GIT_CONFIG_KEY_{number}": "core.excludesFile",
        f"GIT_CONFIG_VALUE_{number}": str(file),
    }


def _users_own(checkout: Path, environment: Mapping[str, str]) -> str:
    """Not the repository's setting, with which an agent could have any file copied."""
    asking = ["git", "config", "--global", "--includes", "--type=path", "core.excludesFile"]
    folder = Path(environment.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    with suppress(OSError):
        answer = subprocess.run(
            asking, cwd=checkout, env=environment, capture_output=True, text=True, check=False
        )
        file = Path(answer.stdout.strip() or folder / "git/ignore")
        return file.read_text(errors="surrogateescape")
    return ""


def _unreadable_in_checkout(locked: LockedFiles) -> list[str]:
    return [str(path.relative_to(locked.checkout)) for path in locked.inside(locked.unreadable)]
