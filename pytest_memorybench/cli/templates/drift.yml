# Records the model's replies anew and gates them, to notice a model that has changed. Each run pays for every call.
name: memorybench drift

on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions: {}

jobs:
  drift:
    runs-on: ubuntu-latest
    timeout-minutes: 360
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"

@INSTALL@

      - uses: ./.github/actions/memorybench
        env:
          # Keep the keys that your system needs. No pull request runs this workflow.
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        with:
          name: memorybench-drift
          # The same as in memorybench.yml.
          suites: suites/smoke suites/synthetic suites/behaviour suites/conformance
          record: all
