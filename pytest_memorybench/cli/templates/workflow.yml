name: memorybench

on:
  push:
    branches: @BRANCHES@
  pull_request:
    # Adding or removing the label that accepts a drop runs the gate again.
    types: [opened, synchronize, reopened, labeled, unlabeled]
  merge_group:

permissions: {}

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  memorybench:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: read
      # For the comment, and a queued pull request's labels. A fork's token cannot write, which costs it the comment.
      pull-requests: write
    steps:
      - uses: actions/checkout@v5
        with:
          # Baselines are read from the base: a merge commit's parent, but in a merge queue it can lie further back.
          fetch-depth: ${{ github.event_name == 'merge_group' && '0' || '2' }}
          persist-credentials: false

      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"

@INSTALL@

      - uses: ./.github/actions/memorybench
        with:
          # Add suites/locomo together with its baseline.
          suites: suites/smoke suites/synthetic suites/behaviour suites/conformance
