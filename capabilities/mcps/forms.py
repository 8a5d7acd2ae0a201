import hashlib
import json
import shlex
from collections.abc import Collection
from typing import Any

from django import forms
from django.forms import model_to_dict

from agentsettings.common.text import SLUG_LENGTH
from agentsettings.common.validation import parse_json
from agentsettings.web.forms import JsonObjectField
from capabilities.mcps.config import bearer_variable, clean_config, completed, missing_key
from capabilities.mcps.credentials import without_credentials
from capabilities.mcps.personal import may_be_personal
from capabilities.models import McpServer, ServerTool, Sharing, SignIn
from capabilities.secrets.references import EITHER, referenced_names

CONFIG_EXAMPLE = """{
  "url": "https://mcp.example.com/mcp",
  "headers": {"Authorization": "Bearer ${{ secrets.TOKEN }}"}
}"""


class ConfigTextarea(forms.Textarea):
    """Never echoes a typed credential. With htmx, the browser keeps the text as it was typed."""

    def format_value(self, value: Any) -> str:
        try:
            config, _ = without_credentials(clean_config(parse_json(value or "")), server="pasted")
        except forms.ValidationError:
            return ""  # There is no telling which part of it is a credential.
        return json.dumps(config, indent=2, ensure_ascii=False)


class YesOrNoField(forms.TypedChoiceField):
    """Two worded choices. Unlike a checkbox, a request that leaves it out means `initial`."""

    def __init__(self, *, choices: list[tuple[bool, str]], initial: bool, **kwargs: Any) -> None:
        kwargs |= {"initial": initial, "empty_value": initial, "required": False}
        super().__init__(choices=choices, coerce="True".__eq__, **kwargs)


def _audience_field() -> YesOrNoField:
    return YesOrNoField(
        label="Who gets it",
        choices=[(False, "Profiles with its tiers"), (True, "Only profiles that name it")],
        initial=False,
        widget=forms.RadioSelect,
        help_text="A profile names it with a grant such as wiki.* or wiki.search.",
    )


class AudienceForm(forms.Form):
    named_only = _audience_field()

    def __init__(self, data: Any, *, server: McpServer) -> None:
        super().__init__(data, initial={"named_only": server.named_only})
        self.fields["named_only"].empty_value = server.named_only  # type: ignore[attr-defined]


class ServerForm(forms.Form):
    name = forms.CharField(
        label="Internal name",
        max_length=SLUG_LENGTH,
        help_text="Starts its tools' names: wiki gives wiki.search.",
    )
    label = forms.CharField(max_length=100, required=False, help_text="The name that people see.")
    description = forms.CharField(max_length=1024, required=False)
    # The service checks the shape, because a schema's errors would quote a pasted credential.
    config = JsonObjectField(
        label="Configuration (JSON)",
        schema={},
        rows=8,
        help_text="Either url and headers, or command, args and env. "
        "A credential pasted here is moved into a secret.",
    )
    config.widget.attrs |= {"placeholder": CONFIG_EXAMPLE, "hx-preserve": True}
    sign_in = forms.TypedChoiceField(
        label="Who signs in",
        choices=SignIn.choices,
        initial=SignIn.NONE.value,
        required=False,
        empty_value=SignIn.NONE.value,
        help_text="For a server that uses OAuth. Changing this or its url signs everyone out.",
    )
    named_only = _audience_field()
    beside_agent = forms.BooleanField(
        label="Runs beside the agent",
        required=False,
        help_text="For a command that needs the agent's checkout or localhost. It gets no secret.",
    )
    sharing = forms.TypedChoiceField(
        label="Sessions",
        choices=Sharing.choices,
        initial=Sharing.RUN.value,
        required=False,
        empty_value=Sharing.RUN.value,
        help_text="Runs that share a session can see what the others left in the server, such as "
        "open pages, sign-ins and files. Sharing starts fewer copies of a command.",
    )
    mask_results = YesOrNoField(
        label="Credentials in its results",
        choices=[(True, "Mask them"), (False, "Don't mask its results")],
        initial=True,
        help_text="Exempt only a server whose job is to hand an agent a credential.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.is_bound:
            self.fields["config"].widget = ConfigTextarea(self.fields["config"].widget.attrs)


class EditForm(ServerForm):
    def __init__(self, data: Any, *, server: McpServer) -> None:
        super().__init__(data, initial=model_to_dict(server, ServerForm.base_fields))
        del self.fields["name"], self.fields["named_only"]  # Its page has that, with a preview.


class SignInForm(forms.Form):
    sign_in = forms.ChoiceField(
        label="Who signs in", choices=SignIn.choices, widget=forms.RadioSelect
    )


class ConfigureForm(forms.Form):
    """A missing command or address, and for each reference a secret to pick or a value to paste."""

    def __init__(self, data: Any, *, server: McpServer, existing: Collection[str]) -> None:
        super().__init__(data)
        self.config, self.missing = server.config, missing_key(server.config)
        self._ask_where_it_is()
        self.references, offered = referenced_names(server.config), may_be_personal(server)
        choices = [("", "Choose…"), *((name, name) for name in sorted(existing))]
        for name in self.references:
            if existing:
                self.fields[f"pick_{name}"] = forms.ChoiceField(
                    label=f"Secret for {name}", choices=choices, required=False, initial=name
                )
            outcome = "Replaces the value of" if name in existing else "Stored encrypted as"
            self.fields[f"paste_{name}"] = forms.CharField(
                label=f"Or paste a new value for {name}" if existing else f"Value for {name}",
                required=False,
                widget=forms.PasswordInput({"autocomplete": "new-password"}),
                help_text=f"{outcome} the secret {name}. It is never shown again.",
            )
            if name in offered:
                self.fields[f"personal_{name}"] = forms.BooleanField(
                    label=f"Or let each person set their own {name}",
                    required=False,
                    help_text="They do so under My access, and their runs then act as them.",
                )

    def clean(self) -> dict[str, Any]:
        picked, pasted, personal = {}, {}, []
        for name in self.references:
            value = self.cleaned_data.get(f"paste_{name}")
            if self.cleaned_data.get(f"personal_{name}"):
                personal.append(name)
                if value:
                    self.add_error(f"paste_{name}", "Set your own under My access instead.")
            elif value:
                pasted[name] = value
            elif secret := self.cleaned_data.get(f"pick_{name}"):
                picked[name] = secret
            elif f"pick_{name}" in self.fields:
                self.add_error(f"paste_{name}", "Pick a secret or paste a value.")
            else:
                self.add_error(f"paste_{name}", "Paste a value.")
        config = self._completed()
        return {"picked": picked, "pasted": pasted, "personal": personal, "config": config}

    @property
    def shown(self) -> str:
        """Adding a command vouches for the settings beside it, so they must be the ones shown."""
        text = json.dumps(self.config, sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest() if self.missing else ""

    def clean_command(self) -> list[str]:
        line = EITHER.sub(lambda found: "".join(found[0].split()), self.cleaned_data["command"])
        try:
            return shlex.split(line)
        except ValueError:
            raise forms.ValidationError("A quote is not closed.") from None

    def _ask_where_it_is(self) -> None:
        variable = bearer_variable(self.config)
        if self.missing == "command":
            self.fields["command"] = _unechoed(
                "Command",
                "With its arguments. It runs on the server's host, so it needs host trust.",
                required=not variable,
            )
        if variable:
            sent = f"For a remote server. {variable} is then sent to it as a bearer token."
            self.fields["url"] = _unechoed("Or URL", sent, required=False)
        elif self.missing == "url":
            self.fields["url"] = _unechoed("URL", "The remote server's address.", required=True)

    def _completed(self) -> dict[str, Any] | None:
        if self.data.get("shown", "") != self.shown:
            raise forms.ValidationError("Someone has just changed this server. Check it again.")
        if not self.missing or self.errors.keys() & {"command", "url"}:
            return None
        command_line, url = self.cleaned_data.get("command", []), self.cleaned_data.get("url", "")
        if bool(command_line) == bool(url):
            raise forms.ValidationError({"command": "Give either a command or a URL."})
        try:
            return clean_config(completed(self.config, command_line=command_line, url=url))
        except forms.ValidationError as error:
            raise forms.ValidationError({"url" if url else "command": error.messages}) from None


def _unechoed(label: str, help_text: str, *, required: bool) -> forms.CharField:
    """It may hold a credential, so only the browser keeps what was typed."""
    widget = forms.PasswordInput({"type": "text", "autocomplete": "off", "hx-preserve": True})
    return forms.CharField(label=label, help_text=help_text, required=required, widget=widget)


class ToolForm(forms.Form):
    """One setting at a time, so that a page left open cannot undo a change to another."""

    setting = forms.ChoiceField(choices=[(s, s) for s in ("tier", "destructive", "enabled")])
    tier = forms.ChoiceField(choices=ServerTool._meta.get_field("tier").flatchoices, required=False)
    destructive = forms.BooleanField(required=False)
    enabled = forms.BooleanField(required=False)
