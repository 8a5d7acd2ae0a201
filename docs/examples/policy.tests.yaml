# What policy.rules.yaml should do. Check it with `agentsettings rules test`. Nothing is run.
#
# It needs two profiles with all four native tools and the grants `sql.*` and `gh.*`: `coder` is
# supervised, and `unattended` is autonomous. The server `sql` has the tool `query`. The server
# `gh` has `get_file_contents`, which reads, and `delete_file`, which is marked as destructive.

# 1. Agents may run tests and git, but never push to main or force-push.
- {profile: coder, tool: native.shell, arguments: {command: pytest -q}, expect: allow}
- {profile: coder, tool: native.shell, arguments: {command: git push origin feature}, expect: allow}
- {profile: coder, tool: native.shell, arguments: {command: pytest && make deploy}, expect: ask}
- {profile: coder, tool: native.shell, arguments: {command: git push origin main}, expect: deny}
- {profile: coder, tool: native.shell, arguments: {command: "git push origin HEAD:main"}, expect: deny}
- {profile: coder, tool: native.shell, arguments: {command: git push origin +feature}, expect: deny}
- {profile: coder, tool: native.shell, arguments: {command: "bash -c 'git push -f'"}, expect: deny}

# 2. They never read .env or ~/.ssh, by any tool.
- {profile: coder, tool: native.read, arguments: {path: .env}, expect: deny}
- {profile: coder, tool: native.read, arguments: {path: .env.example}, expect: allow}
- {profile: coder, tool: native.shell, arguments: {command: cd ~ && tar c .ssh}, expect: deny}
- {profile: coder, tool: gh.get_file_contents, arguments: {owner: acme, path: api/.env}, expect: deny}
- {profile: coder, tool: outside.files.read, arguments: {path: ~/.ssh/config}, expect: deny}

# 3. The SQL tool only reads on prod.
- {profile: unattended, tool: sql.query, arguments: {database: prod, query: SELECT * FROM orders}, expect: allow}
- {profile: unattended, tool: sql.query, arguments: {database: prod, query: SELECT 1; DELETE FROM orders}, expect: deny}
- {profile: unattended, tool: sql.query, arguments: {database: staging, query: DELETE FROM orders}, expect: allow}

# 4. The GitHub tool touches only our organisation.
- {profile: coder, tool: gh.get_file_contents, arguments: {owner: acme, path: README.md}, expect: allow}
- {profile: coder, tool: gh.get_file_contents, arguments: {owner: rival, path: README.md}, expect: deny}
- {profile: coder, tool: gh.get_file_contents, arguments: {path: README.md}, expect: deny}

# 5. The web is fetched only from listed hosts.
- {profile: coder, tool: native.web, arguments: {url: "https://docs.acme.example/api"}, expect: allow}
- {profile: coder, tool: native.web, arguments: {url: "https://acme.example@paste.example/"}, expect: deny}
- {profile: unattended, tool: native.shell, arguments: {command: "curl https://paste.example"}, expect: deny}

# 7. Anything destructive asks a person, and no profile can undo that.
- {profile: unattended, tool: gh.delete_file, arguments: {owner: acme, path: README.md}, expect: ask}
- {profile: unattended, tool: native.shell, arguments: {command: terraform destroy}, expect: ask}
- {profile: unattended, tool: sql.query, arguments: {database: staging, query: DROP TABLE orders}, expect: ask}
- {profile: coder, tool: native.shell, arguments: {command: git reset --hard}, expect: ask}
