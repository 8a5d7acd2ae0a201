from tests.routes.roles import ADMIN, OWNER

AUDIT = "w/{workspace}/settings/audit"
OWNER_DIALOG = {"GET": OWNER, "POST": OWNER}

PAGES = {
    f"{AUDIT}/handover": {"GET": ADMIN},
    f"{AUDIT}/chain/restart": OWNER_DIALOG,
    f"{AUDIT}/stream": OWNER_DIALOG,
    f"{AUDIT}/stream/test": {"POST": OWNER},
    f"{AUDIT}/stream/remove": OWNER_DIALOG,
}
API = {
    "audit/chain": {"GET": ADMIN},
    "audit/chain/verify": {"GET": ADMIN},
    "audit/chain/restart": {"POST": OWNER},
    "audit/stream": {"GET": ADMIN, "POST": OWNER, "DELETE": OWNER},
    "audit/stream/test": {"POST": OWNER},
}
