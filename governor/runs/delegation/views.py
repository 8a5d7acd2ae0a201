from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from governor.runs.delegation.batches import batch_cancel
from governor.runs.selectors import get_run


@page(post=Right.RUN)
def cancel_batch(request: HttpRequest, actor: Actor, run_id: int, number: int) -> HttpResponse:
    batch_cancel(actor, get_run(actor, run_id), number)
    messages.success(request, f"Batch {number} cancelled.")
    return redirect(actor.workspace.url("run", run_id))
