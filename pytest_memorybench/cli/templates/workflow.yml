name: memorybench

on:
  push:
    branches: [main]
  pull_request:
    # Adding or removing the label that accepts a drop runs the gate again.
    types: [opened, synchronize, reopened, labeled, unlabeled]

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
      # For the comment alone. A fork's token cannot write, which costs it only the comment.
      pull-requests: write
    steps:
      - uses: actions/checkout@v5
        with:
          # The merge commit, and the base that its baselines are read from.
          fetch-depth: 2
          persist-credentials: false

      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"

      # EDIT THIS STEP: install your project, and pytest-memorybench from where you got it (a wheel, or a pinned
      # git address). It has no release on PyPI, so a package of that name there is someone else's.
      - name: Install
        run: |
          echo "::error::Fill in the Install step of .github/workflows/memorybench.yml."
          exit 1

      - uses: ./.github/actions/memorybench
        with:
          # Add suites/locomo together with its baseline.
          suites: suites/smoke suites/synthetic
