"""What the periodic sweep does, in order."""

from collections.abc import Callable

from django.contrib.sessions.backends.db import SessionStore

from agentsettings.server import worker
from agentsettings.workspaces.chain import retention, sealing
from agentsettings.workspaces.services import workspaces
from agentsettings.workspaces.sso import confirming
from governor.gateway import budgets
from governor.gateway.holds import closing
from governor.gateway.transport import mailbox
from governor.inbox import services as inbox
from governor.inbox.notifications import delivery
from governor.learning import least_privilege
from governor.learning.rollouts import services as rollouts
from governor.machines import sessions
from governor.oauth import consents
from governor.runs import handoffs, queue
from governor.runs.checks import judging
from governor.runs.lifecycle import ending
from governor.siem import streaming
from governor.triggers import schedules
from governor.triggers.api import slack
from governor.triggers.workflows import running as workflows

# Each must be safe to run twice, because the sweep's lease can lapse while it is at work.
JOBS: list[Callable[[], object]] = [
    sealing.seal_new_events,
    streaming.enqueue_due,
    retention.delete_expired_events,
    worker.prune_tasks,
    SessionStore.clear_expired,
    confirming.keep_confirming,
    inbox.expire_overdue,
    delivery.enqueue_due,
    sessions.close_silent_sessions,
    ending.close_lapsed_runs,
    judging.give_up_on_unclaimed,
    handoffs.call_off_stale,
    queue.watch_runners,
    queue.forget_old_runners,
    slack.forget_old_requests,
    least_privilege.review_grants,
    rollouts.end_overdue,
    workflows.advance_those_between_steps,
    schedules.fire_due_schedules,
    closing.close_those_over,
    budgets.prune_charges,
    mailbox.forget_unread,
    consents.forget_expired_tokens,
    workspaces.purge_deleted,
]
