from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from agentsettings.web.forms import errors_beside_fields, submitted
from agentsettings.web.rendering import form_status, paginate, render_dialog, render_page
from agentsettings.workspaces.access import Actor, Right
from agentsettings.workspaces.pages import page
from governor.inbox.notifications import services


class ChannelForm(forms.Form):
    name = forms.CharField(max_length=100, help_text="Who it reaches, such as “On-call Slack”.")
    url = forms.CharField(
        label="URL",
        max_length=2_000,
        widget=forms.PasswordInput({"autocomplete": "off"}),
        help_text="It is stored encrypted, and never shown again.",
    )


@page(get=Right.READ)
def channel_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    context = {
        "page": paginate(request, actor.workspace.channels.all()),
        "has_links": bool(settings.PUBLIC_URL),
    }
    return render_page(request, "notifications/list.html", context)


@page(get=Right.MANAGE, post=Right.MANAGE)
def channel_new(request: HttpRequest, actor: Actor) -> HttpResponse:
    form = ChannelForm(submitted(request))
    if form.is_valid():
        with errors_beside_fields(form):
            channel = services.channel_add(actor, **form.cleaned_data)
            messages.success(request, f"Channel “{channel}” added.")
            return redirect(actor.workspace.url("notifications"))
    return render_dialog(
        request, "notifications/form.html", {"form": form}, status=form_status(form)
    )


@page(post=Right.MANAGE)
def channel_test(request: HttpRequest, actor: Actor, channel_id: int) -> HttpResponse:
    channel = services.channel_test(actor, channel_id)
    if channel.last_error:
        messages.error(request, f"The test did not reach “{channel}”. {channel.last_error}")
    else:
        messages.success(request, f"Test sent to “{channel}”.")
    return redirect(actor.workspace.url("notifications"))


@page(get=Right.MANAGE, post=Right.MANAGE)
def channel_delete(request: HttpRequest, actor: Actor, channel_id: int) -> HttpResponse:
    channel = services.get_channel(actor, channel_id)
    if request.method == "POST":
        services.channel_delete(actor, channel_id)
        messages.success(request, f"Channel “{channel}” deleted.")
        return redirect(actor.workspace.url("notifications"))
    context = {"subject": channel, "consequence": "Messages that it is still owed are dropped."}
    return render_dialog(request, "components/confirm_delete.html", context)
