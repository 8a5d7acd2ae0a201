from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from agentsettings.common.errors import Conflict
from agentsettings.web.forms import errors_beside_fields, submitted
from agentsettings.web.rendering import form_status, render_dialog, render_page
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.chain import sealing, verifying
from agentsettings.workspaces.pages import page
from governor.siem import services

OLDEST = ("oldest", "The oldest event in the log")
STARTS = [("resume", "Where the stream has got to"), ("now", "Now"), OLDEST]
# A new stream resumes from now. If another tab has set one up meanwhile, it skips nothing.
FIRST_STARTS = [("resume", "Now"), OLDEST]


class StreamForm(forms.Form):
    url = forms.CharField(
        label="URL",
        widget=forms.URLInput({"autocomplete": "off"}),
        help_text="An OTLP/HTTP receiver of logs, such as https://otel.example.com:4318/v1/logs.",
    )
    headers = forms.CharField(
        required=False,
        widget=forms.Textarea({"rows": 3, "autocomplete": "off", "spellcheck": "false"}),
        help_text="One on each line, as Name: value. They are encrypted, and never shown again.",
    )
    start = forms.ChoiceField(label="Start from", choices=STARTS)

    def clean_headers(self) -> dict[str, str]:
        lines = [line for line in self.cleaned_data["headers"].splitlines() if line.strip()]
        if not all(":" in line for line in lines):
            raise forms.ValidationError("Write each header as Name: value.")
        return dict(line.split(":", 1) for line in lines)


@page(get=Right.MANAGE)
def handover(request: HttpRequest, actor: Actor) -> HttpResponse:
    context = {
        "chain": verifying.standing_of(actor.workspace),
        "stream": services.find_stream(actor),
    }
    return render_page(request, "siem/handover.html", context)


@page(get=Right.OWN, post=Right.OWN)
def chain_restart(request: HttpRequest, actor: Actor) -> HttpResponse:
    if request.method == "POST":
        sealing.chain_restart(actor)
        messages.success(request, "A new chain has begun.")
        return redirect(actor.workspace.url("audit_handover"))
    return render_dialog(request, "siem/restart.html", {})


@page(get=Right.OWN, post=Right.OWN)
def stream_set(request: HttpRequest, actor: Actor) -> HttpResponse:
    stream = services.find_stream(actor)
    form = StreamForm(submitted(request))
    if stream is None:
        form.fields["start"].widget.choices = FIRST_STARTS
    if form.is_valid():
        with errors_beside_fields(form):
            services.stream_set(actor, **form.cleaned_data)
            messages.success(request, "The stream is set. Send a test to try it.")
            return redirect(actor.workspace.url("audit_handover"))
    context = {"form": form, "stream": stream}
    return render_dialog(request, "siem/form.html", context, status=form_status(form))


@page(post=Right.OWN)
def stream_test(request: HttpRequest, actor: Actor) -> HttpResponse:
    try:
        services.stream_test(actor)
        messages.success(request, "The receiver accepted the test.")
    except Conflict as failure:
        messages.error(request, str(failure))
    return redirect(actor.workspace.url("audit_handover"))


@page(get=Right.OWN, post=Right.OWN)
def stream_remove(request: HttpRequest, actor: Actor) -> HttpResponse:
    if request.method == "POST":
        services.stream_remove(actor)
        messages.success(request, "The stream is stopped.")
        return redirect(actor.workspace.url("audit_handover"))
    return render_dialog(request, "siem/remove.html", {"stream": services.get_stream(actor)})
