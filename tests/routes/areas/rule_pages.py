from tests.routes.roles import ADMIN, ADMIN_DIALOG, MEMBER_DIALOG, SETTINGS_FORM

RULES = "w/{workspace}/settings/agents/rules"

PAGES = {
    RULES: MEMBER_DIALOG,
    RULES + "/new": ADMIN_DIALOG,
    RULES + "/preview": {"POST": ADMIN},
    RULES + "/watched": {"GET": ADMIN},
    RULES + "/{rule_name}/edit": SETTINGS_FORM,
    RULES + "/{rule_name}/delete": ADMIN_DIALOG,
    "w/{workspace}/settings/general/pause": ADMIN_DIALOG,
    "w/{workspace}/settings/general/unpause": ADMIN_DIALOG,
}
