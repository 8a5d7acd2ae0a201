"""Telling whether two git remotes are the same repository, however each is spelled."""

import re

# `scheme://user:password@host:port/path`, or scp's `user@host:path`. One letter is a drive.
URL = re.compile(r"[a-z][a-z0-9+.-]*://(?:[^/]*@)?(\[[^\]/]*\]|[^/:]*)(?::\d*)?(/[^?#]*)?", re.I)
SCP = re.compile(r"(?:[^/]*@)?(\[[^\]/]*\]|[^/\\:@]{2,}):(.*)")
USER = re.compile(r"(?<=://)[^/]*@|^[^/@:]*:[^/]*@(?=[^/]*:)")


def repository_key(remote: str) -> str:
    """Such as `github.com/acme/app`. Empty if there is no remote.

    The port is left out, because one repository has different ones for ssh and https.
    """
    remote = remote.strip()
    found = (URL if "://" in remote else SCP).match(remote)
    host, path = (found[1], found[2] or "") if found else ("", remote.replace("\\", "/"))
    path = "/".join(filter(None, path.lower().split("/"))).removesuffix(".git").rstrip("/")
    return f"{host.lower().removesuffix('.')}/{path}" if host or path else ""


def without_credentials(remote: str) -> str:
    """A token can stand as the user's name or in the query, so those go with the password."""
    remote = USER.sub("", remote.strip(), count=1)
    return re.split(r"[?#]", remote)[0] if "://" in remote else remote
