"""Readies what earlier releases left behind. The sweep then closes the calls that are over."""

import json
from functools import cache
from typing import Any

from django.db import migrations
from django.utils.crypto import salted_hmac

from agentsettings.masks import mask
from capabilities.models.secret import SecretQuerySet


def tidy(apps: Any, editor: Any) -> None:
    @cache
    def secrets_of(workspace_id: int) -> tuple[str, ...]:
        secrets = SecretQuerySet(apps.get_model("capabilities", "Secret"))
        return secrets.filter(workspace_id=workspace_id).to_mask()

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


class Migration(migrations.Migration):
    dependencies = [("gateway", "0003_close_held_calls"), ("inbox", "0002_awaited_until")]
    operations = [migrations.RunPython(tidy, migrations.RunPython.noop)]
