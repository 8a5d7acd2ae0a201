# Save as .github/workflows/agentsettings.yml, in a repository whose export is in config/.
name: Agent Settings

on:
  pull_request:
    paths: ["config/**"]
  push:
    branches: [main]
    paths: ["config/**"]
  workflow_dispatch:
    inputs:
      allow_widening:
        description: Go ahead even if access widens
        type: boolean
      force:
        description: Go ahead even if something would be lost
        type: boolean

permissions:
  contents: read

env:
  AGENTSETTINGS_URL: ${{ vars.AGENTSETTINGS_URL }}
  PACKAGE: ${{ vars.AGENTSETTINGS_PACKAGE }}

jobs:
  plan:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
    steps:
      - run: pipx install "$PACKAGE"
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Plan
        run: agentsettings plan config --prune --markdown > "$RUNNER_TEMP/plan.md"
        env:
          AGENTSETTINGS_TOKEN: ${{ secrets.AGENTSETTINGS_READ_TOKEN }}
      - name: Comment, also if a file is wrong
        if: ${{ !cancelled() }}
        run: gh pr comment "$NUMBER" --body-file "$RUNNER_TEMP/plan.md" --edit-last --create-if-none
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.number }}

  apply:
    if: github.event_name != 'pull_request' && github.ref == 'refs/heads/main'
    runs-on: ubuntu-latest
    environment: agentsettings
    concurrency: agentsettings-apply
    steps:
      - run: pipx install "$PACKAGE"
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Apply
        run: >-
          agentsettings apply config --prune
          ${{ inputs.allow_widening && '--allow-widening' || '' }}
          ${{ inputs.force && '--force' || '' }}
        env:
          AGENTSETTINGS_TOKEN: ${{ secrets.AGENTSETTINGS_ADMIN_TOKEN }}
