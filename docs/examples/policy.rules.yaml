# A security policy of eight lines. Load it with `agentsettings import`.

# 1. Agents may run tests and git, but never push to main or force-push.
- name: tests-and-git
  effect: allow
  tools: [native.shell]
  when: {commands: [pytest, npm test, git]}
- name: no-push-to-main
  effect: deny
  tools: [native.shell]
  when: {commands: ["git push * main"]}
  reason: Push a branch and open a pull request.
- name: no-force-push
  effect: deny
  tools: [native.shell]
  when: {does: [force-push]}
  reason: Add a commit, and push that.

# 2. They never read .env or ~/.ssh, by any tool.
- name: no-secrets
  effect: deny
  tools: ["*"]
  when: {paths: [.env, ~/.ssh/]}

# 3. The SQL tool only reads on prod.
- name: prod-reads
  effect: deny
  tools: [sql.query]
  when: {arguments: {database: ["prod*"]}}
  unless: {read_only_sql: query}
  reason: Production is read-only.

# 4. The GitHub tool touches only our organisation.
- name: our-repos
  effect: deny
  tools: ["gh.*"]
  unless: {arguments: {owner: [acme]}}
  reason: Only Acme's repositories.

# 5. The web is fetched only from listed hosts.
- name: listed-hosts
  effect: deny
  tools: [native.web]
  unless: {hosts: [acme.example, "*.acme.example"]}

# 6. Credentials appear in no log and no tool result. Masks do this, and need no rule.

# 7. Anything destructive asks a person, and no profile can undo that.
- name: destructive-asks
  effect: ask
  tools: ["*"]
  when:
    does:
      - destructive-tool
      - delete-push
      - discard-work
      - delete-outside-checkout
      - change-infrastructure
      - drop-table

# 8. One switch stops every agent now. That is `agentsettings pause`.
