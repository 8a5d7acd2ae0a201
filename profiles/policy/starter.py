"""The rules that every workspace starts with. Admins can change or delete each."""

from agentsettings.common.autonomy import Effect
from profiles.policy.footprint import EDIT, SHELL, Deed
from profiles.policy.native import USUAL_DATA_DIRECTORY
from profiles.policy.rules import Approver, Condition, Rule

DOTENV_FILES = [
    *(".env", ".env.*", "prod.env", "production.env", "staging.env", "secret.env", "secrets.env"),
    *("!.env*.example", "!.env*.sample", "!.env*.template", "!.env*.dist", "!.env*.defaults"),
    *("!.env.example.*", "!.env.sample.*", "!.env.schema", "!.env*.tpl", "!.env.d.ts"),
    # A Python virtual environment is sometimes called .env.
    *("!**/.env/bin/", "!**/.env/lib/", "!**/.env/Scripts/", "!**/.env/pyvenv.cfg"),
]
# Most .pem files are certificates, so only those that are named as keys are here.
PRIVATE_KEYS = [
    *("~/.ssh/", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "id_ecdsa_sk", "id_ed25519_sk"),
    *("*.key", "*key.pem", "*private*.pem", "*.p12", "*.pfx", "*.ppk", "~/.gnupg/"),
    *("//etc/ssh/ssh_host_*_key", "//etc/ssl/private/"),
    *("!*.pub", "!*public*.pem", "!*pubkey.pem", "!*public.key", "!~/.ssh/known_hosts"),
]
LOGINS = [
    # Clouds
    *("~/.aws/credentials", "~/.aws/sso/cache/", "~/.aws/cli/cache/", "~/.azure/"),
    *("~/.config/gcloud/", "~/.oci/", "~/.config/doctl/", "~/.vault-token"),
    *("~/.terraform.d/credentials.tfrc.json", "~/.terraformrc"),
    # Clusters and databases
    *("~/.kube/config", "kubeconfig", "!kubeconfig/", "*.kubeconfig"),
    *(
        "//etc/kubernetes/admin.conf",
        "//var/run/secrets/",
        "//run/secrets/",
        "~/.pgpass",
        "~/.my.cnf",
    ),
    # Registries and forges
    *("~/.docker/config.json", "~/.config/containers/auth.json", "~/.npmrc", "~/.pypirc"),
    *("~/.cargo/credentials*", "~/.gem/credentials", "~/.m2/settings.xml"),
    *("~/.netrc", ".git-credentials", "~/.config/gh/hosts.yml", "~/.config/glab-cli/config.yml"),
    # The agents' own
    *("~/.claude/.credentials.json", "~/.codex/auth.json"),
    *("~/.gemini/oauth_creds.json", "~/.qwen/oauth_creds.json"),
    "**/agentsettings-runs/*/*/.credentials.json",
    "**/agentsettings-runs/*/*/auth.json",
    "**/agentsettings-runs/**/oauth_creds.json",
]
OUR_DATA = [
    USUAL_DATA_DIRECTORY,
    "~/Library/Application Support/agentsettings/",
    "~/AppData/Local/agentsettings/agentsettings/",
]
# Each client reads these from the home folder and from the checkout.
USER_AND_PROJECT_SETTINGS = [
    *(".claude/settings.json", ".claude/settings.local.json"),
    *(".codex/config.toml", ".codex/hooks.json"),
    *(".gemini/settings.json", ".qwen/settings.json", ".cursor/hooks.json"),
]
HOOK_SETTINGS = [
    *(start + path for path in USER_AND_PROJECT_SETTINGS for start in ("~/", "/", "**/")),
    *("~/.gemini/trustedFolders.json", "~/.qwen/trustedFolders.json"),
    # A server that is called agentsettings in one of these passes for the gateway.
    *(
        "~/.claude.json",
        "~/.claude/.claude.json",
        "~/.cursor/mcp.json",
        "~/.copilot/mcp-config.json",
        "**/Code/User/mcp.json",
    ),
    # Copilot, in its CLI and in VS Code
    *("/.github/hooks/", "/.github/copilot/settings*.json", "~/.copilot/hooks/"),
    *("~/.copilot/settings.json", "~/.copilot/config.json", "**/Code/User/settings.json"),
    # What an admin enforces, on Linux, macOS and Windows
    *(f"//etc/{name}/" for name in ("claude-code", "codex", "gemini-cli", "qwen-code", "cursor")),
    "//etc/github-copilot/",
    *(
        f"//Library/Application Support/{name}/"
        for name in ("ClaudeCode", "GeminiCli", "QwenCode", "Cursor", "GitHubCopilot")
    ),
    *(f"C:/Program Files/{name}/" for name in ("ClaudeCode", "GitHubCopilot")),
    *(
        f"C:/ProgramData/{name}/"
        for name in ("OpenAI/Codex", "gemini-cli", "qwen-code", "Cursor", "GitHub/Copilot")
    ),
    # The settings that we write for a run. The CLI keeps its plans and notes beside them.
    "agentsettings-runs/",
    *(f"!**/agentsettings-runs/*/**/{name}/" for name in ("plans", "projects", "tmp")),
]
WRITING_TOOLS = [EDIT, "supacloud.ops.*", "supacloud.scaffold.*", "supacloud.deploy.*", "outside.*"]


def _deny(name: str, tools: list[str], paths: list[str], reason: str) -> Rule:
    return Rule(name, Effect.DENY, tuple(tools), Condition(paths=tuple(paths)), reason=reason)


def _ask(name: str, deeds: list[Deed], reason: str, tool: str = SHELL) -> Rule:
    when = Condition(does=tuple(deeds))
    return Rule(name, Effect.ASK, (tool,), when, reason=reason, approver=Approver.PERSON)


STARTER_RULES = (
    _deny(
        "dotenv-files",
        ["*"],
        DOTENV_FILES,
        "Dotenv files hold credentials. Use .env.example, or ask the person.",
    ),
    _deny("private-keys", ["*"], PRIVATE_KEYS, "Agents do not handle private keys."),
    _deny("stored-logins", ["*"], LOGINS, "Agents do not handle stored logins."),
    _deny(
        "agent-settings-data",
        ["*"],
        OUR_DATA,
        "This folder holds the keys and the login of Agent Settings.",
    ),
    _deny(
        "hook-settings",
        WRITING_TOOLS,
        HOOK_SETTINGS,
        "These settings govern the agent, so only a person changes them.",
    ),
    _ask(
        "force-or-delete-push",
        [Deed.FORCE_PUSH, Deed.DELETE_PUSH],
        "This push can remove commits that others rely on.",
    ),
    _ask(
        "push-to-default-branch",
        [Deed.PUSH_TO_DEFAULT_BRANCH],
        "This pushes straight to the default branch.",
    ),
    _ask("discard-work", [Deed.DISCARD_WORK], "This discards work that git may not hold."),
    _ask(
        "delete-outside-checkout",
        [Deed.DELETE_OUTSIDE],
        "This deletes files outside the checkout and the temporary folder.",
    ),
    _ask("run-download", [Deed.RUN_DOWNLOAD], "This runs a download that nobody has read."),
    _ask(
        "change-infrastructure",
        [Deed.CHANGE_INFRASTRUCTURE],
        "This applies or destroys infrastructure.",
    ),
    _ask("drop-table", [Deed.DROP_TABLE], "This drops or empties tables.", tool="*"),
    _ask("publish-package", [Deed.PUBLISH_PACKAGE], "This publishes a package."),
)
