"""Every model and field is either in an export, or is listed here with the reason why not."""

from django.apps import apps

from governor.configuration.kinds import KINDS
from profiles.formats.reading import Kind

KEYS = {kind.name: kind.properties for kind in KINDS}
TOOL_KEYS = KEYS[Kind.MCP]["tools"]["additionalProperties"]["properties"]
PROFILE_KEYS = [*KEYS[Kind.PROFILE], *KEYS[Kind.PROFILE]["settings"]["properties"]]

BOOKKEEPING = "id workspace created_at updated_at revision version stamp"
OF_A_TRIGGER = {
    "A file speaks for nobody, so a person resumes it and becomes its author": "author paused"
}

# For each model: the fields that files hold, and by reason, those that they do not.
EXPORTED = {
    "workspaces.Workspace": (
        KEYS[Kind.WORKSPACE],
        {
            "Which workspace it is. The same files may serve several": "name slug is_example",
            "A credential": "deploy_secret",
            "An emergency stop, which no file may lift": "paused_at paused_by pause_reason",
            "A deleted starter rule has a file of its own": "starter_rules_given",
        },
    ),
    "workspaces.Project": (KEYS[Kind.PROJECT], {}),
    "workspaces.Team": (
        KEYS[Kind.TEAM],
        {"People": "members", "The identity provider's": "scim_id external_id"},
    ),
    "capabilities.Capability": (
        [*KEYS[Kind.MCP], *KEYS[Kind.SKILL], "kind"],
        {
            "It comes with the release": "built_in",
            "Only a person who has it can give it": "host_trusted",
            "What this deployment saw": "connected_at health health_detail checked_at problems",
        },
    ),
    "capabilities.SkillFile": (
        ["skill", "path", "executable", "content"],
        {"Worked out from the content": "size sha256"},
    ),
    "capabilities.ServerTool": (
        [*TOOL_KEYS, "server", "kind", "name", "definition"],
        {"What the server says now": "held_definition withdrawn"},
    ),
    "capabilities.Script": (KEYS[Kind.SCRIPT], {}),
    "profiles.Profile": ([*PROFILE_KEYS, "is_workspace_default"], {}),
    "profiles.Avatar": (["profile", "png"], {}),
    "profiles.Original": (["profile", "name", "content"], {}),
    "profiles.ChosenTeam": (["profile", "team"], {}),
    "profiles.CatalogEntry": (KEYS[Kind.MODEL], {}),
    "profiles.PromptPreset": (KEYS[Kind.PRESET], {}),
    "profiles.Overlay": (KEYS[Kind.OVERLAY], {"A person's own": "person"}),
    "profiles.StoredRule": (KEYS[Kind.RULE], {"What wrote it here": "origin"}),
    "inbox.Channel": (
        KEYS[Kind.CHANNEL],
        {
            "A credential": "ciphertext",
            "Only a person who has it can give it": "host_trusted",
            "What this deployment saw": "last_tried_at last_error",
        },
    ),
    "runs.Cap": ([*KEYS[Kind.CAP], "team", "project"], {"People": "person"}),
    "learning.Case": (KEYS[Kind.CASE], {}),
    "triggers.Workflow": (KEYS[Kind.WORKFLOW], {}),
    "triggers.Step": (
        [*KEYS[Kind.WORKFLOW]["steps"]["items"]["properties"], "workflow", "number"],
        {},
    ),
    "triggers.Schedule": (
        [*KEYS[Kind.SCHEDULE], "evaluates"],
        {**OF_A_TRIGGER, "What this deployment saw": "refusal next_firing_at"},
    ),
    "triggers.Automation": (
        KEYS[Kind.AUTOMATION],
        {
            **OF_A_TRIGGER,
            "A credential": "hook ciphertext secret_holder",
            "What this deployment saw": "unverified_at unverified_reason",
        },
    ),
}

NOT_CONFIGURATION = {
    "People, and who may join": """
        User Membership OpenDomain Removal Invitation TeamMember ClaimedGroup ScimUser
        ProfilePermission SlackLink""",
    "A person's own": "PersonalSecret PersonalProfile ActiveProfile Machine",
    "A credential": """
        Secret ApiToken ServiceToken ScimToken RunnerToken LoginRequest RefreshToken FactorSecret
        OAuthGrant Consent ConsentToken SlackApp""",
    "Whoever changes the files must not redirect the log of that. Its address is a credential too":
        "AuditStream",
    "What agents and people have written while working": "Memory BacklogItem",
    "History": """
        AuditEvent AuditChain AuditSeal ProfileVersion Run OutputLine RunFile Closure Assignment
        Judgement Exhibit Screenshot Spend SpendTotal CapNotice Evaluation Result Firing Delivery
        Decision Enclosure Diagnostic WorkflowRun StepRun""",
    "What the governor has learnt or is trying": "Observation Rating PullRequest Arm Watch Rollout",
    "Work under way, and caches": """
        Submission SearchText Runner Claim SeenRequest ReadWindow CallCount SkillReading Allowance
        Charge HeldCall Letter UpstreamSession SessionUse""",
    "What apply remembers": "AppliedFiles",
}  # fmt: skip
OURS = {"agentsettings", "capabilities", "profiles", "governor"}


def test_every_model_is_exported_or_is_not_configuration():
    ours = [m for m in apps.get_models() if m.__module__.partition(".")[0] in OURS]
    others = {m.__name__ for m in ours if not m._meta.proxy and m._meta.label not in EXPORTED}
    assert others == set(" ".join(NOT_CONFIGURATION.values()).split())


def test_every_field_is_exported_or_is_not_configuration():
    for label, (exported, reasons) in EXPORTED.items():
        meta = apps.get_model(label)._meta
        fields = {field.name for field in [*meta.fields, *meta.many_to_many]}
        left_out = fields - set(exported) - set(BOOKKEEPING.split())
        assert left_out == set(" ".join(reasons.values()).split()), label
