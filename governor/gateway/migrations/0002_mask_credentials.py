from collections.abc import Iterator
from functools import cache
from typing import Any

from django.db import migrations

from agentsettings.masks import mask
from capabilities.models.secret import SecretQuerySet

BATCH = 1000


def mask_what_was_stored_in_clear(apps: Any, editor: Any) -> None:
    @cache
    def secrets_of(workspace_id: int) -> tuple[str, ...]:
        secrets = SecretQuerySet(apps.get_model("capabilities", "Secret"))
        return secrets.filter(workspace_id=workspace_id).to_mask()

    # A claim's "token" is the name of the runner's token, not the token.
    events = apps.get_model("workspaces", "AuditEvent").objects.exclude(action="run.claimed")
    for pk, workspace_id, target, rule, detail in _rows(
        events, "workspace_id", "target", "rule", "detail"
    ):
        secrets = secrets_of(workspace_id)
        masked = mask(target), mask(rule, secrets), mask(detail, secrets)
        if masked != (target, rule, detail):
            events.filter(pk=pk).update(target=masked[0], rule=masked[1], detail=masked[2])

    lines = apps.get_model("runs", "OutputLine").objects
    for pk, workspace_id, text in _rows(lines, "run__workspace_id", "text"):
        if (masked := mask(text, secrets_of(workspace_id))) != text:
            lines.filter(pk=pk).update(text=masked)

    runs, columns = apps.get_model("runs", "Run").objects, ["answer", "report", "pull_request_body"]
    for pk, workspace_id, *said in _rows(runs, "workspace_id", *columns):
        if (safe := mask(said, secrets_of(workspace_id), by_name=False)) != said:
            runs.filter(pk=pk).update(**dict(zip(columns, safe, strict=True)))


def _rows(objects: Any, *columns: str) -> Iterator[Any]:
    """A batch at a time, since SQLite cannot safely write to a table that is being read."""
    rows, last = objects.order_by("pk").values_list("pk", *columns), 0
    while batch := list(rows.filter(pk__gt=last)[:BATCH]):
        yield from batch
        last = batch[-1][0]


class Migration(migrations.Migration):
    dependencies = [
        ("capabilities", "0001_initial"),
        ("gateway", "0001_initial"),
        ("runs", "0001_initial"),
        ("workspaces", "0002_cache_table"),
    ]
    operations = [migrations.RunPython(mask_what_was_stored_in_clear, migrations.RunPython.noop)]
