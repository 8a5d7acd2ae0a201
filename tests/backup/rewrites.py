"""What becomes of a stored value, where a migration moves or rewrites it."""

import json
import re
from operator import itemgetter

from tests.backup.lived_in import PASSWORD_SENT, STORED_SECRET, TOKEN_SENT

CREDENTIAL = re.compile(rf"{STORED_SECRET}|{PASSWORD_SENT}|{TOKEN_SENT}|as_run_[\w-]{{43}}")
JOINED = {
    "overlays": "profiles", "notifications": "inbox", "golden": "learning",
    **dict.fromkeys(["delegation", "files", "judging", "queue", "visual"], "runs"),
    **dict.fromkeys(["automations", "chat", "schedules"], "triggers"),
}  # fmt: skip


def rows_today(table, today):
    """Where a pinned table's rows are now, by the ids that they had."""
    if table == "golden_auditschedule":  # They get new ids, in the order of their old ones.
        rows = [row for row in today["triggers_schedule"].values() if row["evaluates_id"]]
        return dict(enumerate(rows, 1))
    if table == "runs_monthlyusage":  # The ledger's totals are counted afresh from the runs.
        rows = [row for row in today["runs_spendtotal"].values() if row["key"]]
        months = [
            r for r in rows if (r["kind"], r["is_month"], r["person_id"]) == ("profile", 1, 0)
        ]
        return dict(enumerate(map(_as_monthly_usage, sorted(months, key=itemgetter("key"))), 1))
    app, _, model = table.partition("_")
    model = "evaluation" if table == "golden_audit" else model
    return today[f"{JOINED.get(app, app)}_{model}"]


def expected_today(release, table, row):
    """The columns of a pinned row that must still be there, with the values that they must have."""
    if row.get("built_in"):  # Each release brings those up to date.
        return {}
    row = _from_the_first_release(table, row) if release == "0.1.0" else dict(row)
    if table == "workspaces_workspace":
        del row["revision"]  # Restoring counts as a change.
    return row


def _from_the_first_release(table, row):
    row = _renamed(table, row)
    match table:
        case "runs_monthlyusage":
            del row["id"]
            row["cost_usd"] = float(row["cost_usd"])
        case "runs_outputline":
            row["text"] = _masked(row["text"])
        case "workspaces_auditevent":
            row["detail"] = _masked(row["detail"])
            if row["action"] == "tool.held":  # It gains the id of its request in the inbox.
                row["detail"] = json.loads(row["detail"]) | {"decision": AnyId()}
        case "inbox_decision" if row["kind"] == "tool_approval":
            row["payload"] = json.loads(_masked(row["payload"]))
            if row["status"] == "rejected":
                del row["payload"]["arguments"]
        case "gateway_heldcall":
            del row["fingerprint"]  # It gains the server's key.
            row["result"] = "" if row["delivered"] else row["result"]
    return row


def is_same(stored, expected):
    return (json.loads(stored) if isinstance(expected, dict) else stored) == expected


class AnyId:
    def __eq__(self, other):
        return isinstance(other, int)


def _as_monthly_usage(total):
    return total | {
        "profile_id": total["key"],
        "month": total["start"],
        "tokens": total["input_tokens"] + total["output_tokens"],
        "cost_usd": (total["reported_micros"] + total["estimated_micros"]) / 10**6,
    }


def _renamed(table, row):
    row = dict(row)
    match table:
        case "django_content_type":
            row["app_label"] = JOINED.get(row["app_label"], row["app_label"])
            row["model"] = "evaluation" if row["model"] == "audit" else row["model"]
        case "golden_auditschedule":
            del row["id"]
            row["evaluates_id"] = row.pop("profile_id")
        case "golden_result":
            row["evaluation_id"] = row.pop("audit_id")
    return row


def _masked(text):
    return CREDENTIAL.sub("[redacted]", text)
