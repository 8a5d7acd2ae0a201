"""`agentsettings import`: uploading what was found, and the report."""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

import click
import httpx2

from agentsettings.client.api import Api
from agentsettings.client.searching import UP, Found, Upload, find
from agentsettings.common.characters import printable
from agentsettings.common.checkouts import A_COPY

MAX_FILES, MAX_BYTES = 2000, 30 * 1024 * 1024
"""In one request."""
# A busy server imports slowly, to let tool calls through.
IMPORT_TIMEOUT = httpx2.Timeout(30 * 60, connect=10)
POLL_SECONDS = 0.25
COLORS = {"created": "green", "updated": "green", "skipped": "yellow", "failed": "red"}
RUN_BITS = {True: "1", False: "0", None: "-"}
NAME_LINE = re.compile(rb"^name *:(.+)", re.MULTILINE)
SHOWN_IN_A_GROUP = 8

Item = dict[str, Any]


def upload(paths: Iterable[Path], *, dry_run: bool, keep_callable: bool) -> list[Item]:
    found = find(paths)
    parts = list(_parts(found))
    if not (parts or found.passed_over or found.failed):
        raise click.ClickException("There are no files to import there.")
    api, items = Api(), []
    for number, part in enumerate(parts):
        try:
            items += _send(api, part, {"dry_run": dry_run, "keep_callable": keep_callable})
        except click.ClickException as error:
            if not number:
                raise
            unsent = (each for rest in parts[number:] for each in rest)
            cause = f"The import stopped before this: {error.message} Run it again."
            found.failed += [(u.shown, cause) for u in unsent if u.owner in {None, u.label}]
            break
    return [
        *(_as_typed(item, found) for item in items),
        *(_not_sent(path, "failed", [cause]) for path, cause in found.failed),
        *(_not_sent(path, "skipped", notes) for path, notes in found.passed_over),
    ]


def describe(items: list[Item], dry_run: bool) -> str:
    """What arrived, then what was skipped and why, then what failed, and last the totals."""
    skipped = defaultdict(list)
    for item in items:
        if item["status"] == "skipped":
            skipped[item["notes"][0]].append(item)
    arrived = [item for item in items if item["status"] not in {"skipped", "failed"}]
    lines = [line for item in arrived for line in _lines(item)]
    for cause, group in skipped.items():
        lines += _lines(group[0]) if len(group) == 1 else _group_lines(cause, group)
    lines += [line for item in items if item["status"] == "failed" for line in _lines(item)]

    if len(kinds := Counter(item["kind"] for item in arrived)) > 1:
        lines.append(f"By kind: {', '.join(f'{kind} {n:,}' for kind, n in kinds.items())}.")
    if lossy := sum(bool(item["losses"]) for item in arrived):
        lines.append(f"{lossy:,} of {len(arrived):,} lost something. The notes marked ! say what.")
    totals = Counter(item["status"] for item in items)
    summary = ", ".join(f"{count} {status}" for status, count in totals.items())
    lines.append(f"{summary}. Dry run: nothing was changed." if dry_run else f"{summary}.")
    return "\n".join(lines)


def _parts(found: Found) -> Iterator[list[Upload]]:
    """Fills requests. The server can only tell two things of one name apart within a request."""
    folders = defaultdict(list)
    for each in found.uploads.values():
        folders[each.owner or each.label].append(each)
    namesakes: defaultdict[tuple[int, bytes], list[Upload]] = defaultdict(list)
    has_many = not _fits([each for each in found.uploads.values() if not each.owner])
    for label, folder in folders.items():
        main = found.uploads.get(label, folder[0])
        group = namesakes[_group_of(main, splits_markdown=has_many)]
        if _fits([*group, *folder]):
            group += folder
        elif any(_is_copy(folder, other) for other in folders.values() if other[0] in group):
            found.passed_over.append((main.shown, [A_COPY]))
        else:
            cause = f"With what belongs with it, it is over {MAX_FILES:,} files or 30 MB."
            found.failed.append((main.shown, f"{cause} Import it by itself."))
    part: list[Upload] = []
    for _, group in sorted(namesakes.items(), key=lambda pair: pair[0][0]):
        if not _fits([*part, *group]):
            yield part
            part = []
        part += group
    if part:
        yield part


def _group_of(main: Upload, *, splits_markdown: bool) -> tuple[int, bytes]:
    """Skills go before the profiles that name them, but exported ones may name profiles."""
    path = PurePosixPath(main.label.lower())
    named = NAME_LINE.search(main.content[:4096])
    stem = path.parent.name if main.owner else path.name.partition(".")[0]
    name = re.sub(rb"[\W_]", b"", named[1].lower() if named else stem.encode())
    if path.name == "skill.md":
        return 0, name
    if path.name == "skill.agentsettings.json":
        return 3, main.label.encode()
    return (2, name) if splits_markdown and not main.owner and named else (1, b"")


def _fits(uploads: list[Upload]) -> bool:
    return len(uploads) <= MAX_FILES and sum(len(each.content) for each in uploads) <= MAX_BYTES


def _is_copy(folder: list[Upload], other: list[Upload]) -> bool:
    return [each.content for each in folder] == [each.content for each in other]


def _send(api: Api, part: list[Upload], options: dict[str, Any]) -> list[Item]:
    files = [("files", ("file", each.content)) for each in part]
    data = options | {
        "paths": [each.label for each in part],
        "executable": "".join(RUN_BITS[each.executable] for each in part),
    }
    with ThreadPoolExecutor(1) as pool:
        report = pool.submit(api.post, "/import", files=files, data=data, timeout=IMPORT_TIMEOUT)
        if sys.stderr.isatty():
            _show_progress(api, report)
    return list(report.result()["items"])


def _show_progress(api: Api, report: Future[Any]) -> None:
    with click.progressbar(length=100, label="Importing", file=sys.stderr) as bar:
        while not wait([report], POLL_SECONDS).done:
            with suppress(click.ClickException):  # The import itself says what is wrong.
                progress = api.get("/import/progress")
                if progress["total"]:
                    bar.update(100 * progress["done"] // progress["total"] - bar.pos)
        if not report.exception():
            bar.update(100 - bar.pos)


def _as_typed(item: Item, found: Found) -> Item:
    """With paths as the person would type them, and with what only this machine knows."""

    def shown(label: str) -> str:
        return found.uploads[label].shown if label in found.uploads else label

    def reworded(note: str) -> str:
        return re.sub(rf"^{re.escape(UP)}.+?(?= already )", lambda label: shown(label[0]), note)

    lost = [found.losses[item["path"]]] if item["path"] in found.losses else []
    lost = [] if item["status"] in {"skipped", "failed"} else lost
    path = shown(item["path"])
    notes = [*map(reworded, item["notes"]), *lost, *found.links_on_the_way_to(Path(path))]
    return item | {"path": path, "notes": notes, "losses": item["losses"] + lost}


def _not_sent(path: str, status: str, notes: list[str]) -> Item:
    about = {"path": path, "kind": "profile", "name": PurePosixPath(path).name or path}
    return about | {"status": status, "notes": notes, "losses": []}


def _lines(item: Item) -> list[str]:
    what = f"{item['kind']} {item['name']}  ({item['path']})"
    what = item["path"] if item["status"] == "skipped" and item["name"] in item["path"] else what
    marked = (f"{'!' if note in item['losses'] else '-'} {note}" for note in item["notes"])
    return [_headline(item["status"], what), *(f"{'':<9} {printable(note)}" for note in marked)]


def _group_lines(cause: str, group: list[Item]) -> list[str]:
    group = sorted(group, key=lambda item: len(item["notes"]) == 1)
    entries = ["  ".join([item["path"], *item["notes"][1:2]]) for item in group[:SHOWN_IN_A_GROUP]]
    if more := len(group) - len(entries):
        entries.append(f"{more:,} more, which --json lists.")
    headline = _headline("skipped", f"{len(group):,} × {cause}")
    return [headline, *(f"{'':<9} - {printable(entry)}" for entry in entries)]


def _headline(status: str, text: str) -> str:
    return f"{click.style(f'{status:<9}', fg=COLORS.get(status))} {printable(text)}"
