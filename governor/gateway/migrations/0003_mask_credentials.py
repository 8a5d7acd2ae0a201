"""Masks the credentials that release 0.1.0 stored in the clear."""

import json
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from django.db import migrations
from django.utils.crypto import salted_hmac

from agentsettings.common.masks import mask
from capabilities.models.secret import SecretQuerySet

BATCH = 1000


def mask_what_was_stored_in_clear(apps: Any, editor: Any) -> None:
    secrets_of = _secrets_reader(apps)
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


def tidy_held_calls(apps: Any, editor: Any) -> None:
    """The sweep then closes the calls that are over."""
    secrets_of = _secrets_reader(apps)
    holds = apps.get_model("gateway", "HeldCall").objects
    events = apps.get_model("workspaces", "AuditEvent").objects.filter(action="tool.held")
    holds.filter(delivered=True).exclude(result=None).update(result="")

    for hold_id in list(holds.order_by("pk").values_list("pk", flat=True)):
        hold = holds.select_related("decision").get(pk=hold_id)
        decision, payload = hold.decision, hold.decision.payload
        secrets = secrets_of(decision.workspace_id)
        if decision.kind == "question":
            decision.payload = mask(payload, secrets)
        elif decision.status in {"pending", "approved"} and hold.claimed_until is None:
            payload["arguments"] = mask(payload["arguments"], secrets)
        else:
            del payload["arguments"]
        decision.save(update_fields=["payload"])
        if hold.result:
            hold.result = json.dumps(mask(json.loads(hold.result), secrets))
        keyed = salted_hmac("held call", hold.fingerprint, algorithm="sha256")
        holds.filter(pk=hold_id).update(result=hold.result, fingerprint=keyed.hexdigest())

        # The first row was written with the decision, and each repeat's has the same arguments.
        # Where a later decision has them too, it takes its own rows over in its turn.
        since = events.filter(
            run_id=hold.run_id, target=hold.tool, created_at__gte=decision.created_at
        )
        rows = list(since.order_by("pk"))
        for row in rows:
            if row.detail.get("arguments") == rows[0].detail.get("arguments"):
                row.detail["decision"] = decision.pk
                row.save(update_fields=["detail"])


def _secrets_reader(apps: Any) -> Callable[[int], tuple[str, ...]]:
    secrets: SecretQuerySet = SecretQuerySet(apps.get_model("capabilities", "Secret"))
    return cache(lambda workspace_id: secrets.filter(workspace_id=workspace_id).to_mask())


def _rows(objects: Any, *columns: str) -> Iterator[Any]:
    """A batch at a time, since SQLite cannot safely write to a table that is being read."""
    rows, last = objects.order_by("pk").values_list("pk", *columns), 0
    while batch := list(rows.filter(pk__gt=last)[:BATCH]):
        yield from batch
        last = batch[-1][0]


class Migration(migrations.Migration):
    dependencies = [
        ("capabilities", "0001_initial"),
        ("gateway", "0002_close_held_calls"),
        ("inbox", "0003_sealed_payloads"),
        ("runs", "0003_origins_and_issuers"),
    ]

    operations = [
        migrations.RunPython(mask_what_was_stored_in_clear, migrations.RunPython.noop),
        migrations.RunPython(tidy_held_calls, migrations.RunPython.noop),
    ]
