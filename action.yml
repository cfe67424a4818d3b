# Inputs and event data reach scripts through the environment alone, never as part of a script's text.
name: memorybench
description: Gate a memory system on its baselines, and show the result in the pull request. Install pytest-memorybench first.

inputs:
  suites:
    description: The suites to run, separated by spaces.
    required: true
  args:
    description: More arguments for pytest, or with `shards` for `memorybench merge`, quoted as in a POSIX shell.
    default: ""
  snapshot-dir:
    description: Where the baselines are. It overrides pyproject.toml, which a pull request could change.
    default: snapshots
  baselines:
    description: The baselines that this job must gate, as patterns under snapshot-dir, separated by spaces.
    default: "*/*.json"
  accept-label:
    description: The label that accepts a drop which the pull request's updated baseline records.
    default: accept-memory-drop
  shards:
    description: A folder of shards' run folders, to merge and gate in place of running pytest.
    default: ""
  comment:
    description: Whether to keep one comment on the pull request up to date.
    default: "true"
  name:
    description: Names the comment, the artifact and the caches. Give each use in a workflow its own.
    default: memorybench
  working-directory:
    description: The project's folder.
    default: .
  python:
    description: The interpreter that has pytest-memorybench. By default, that on PATH, else uv's or Poetry's.
    default: ""
  recordings:
    description: The folder of committed recordings. It overrides pyproject.toml.
    default: ""
  cache-recordings:
    description: Whether recordings are kept in the base branch's cache, in place of being committed.
    default: "false"
  record:
    description: new, none or all. By default none, or new where recordings are cached. For a fork it is always none.
    default: ""

runs:
  using: composite
  steps:
    # `uv sync` and `poetry install` make an environment without activating it.
    - name: Find Python
      id: python
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        MB_PYTHON: ${{ inputs.python }}
      run: |
        try() {
          # Imported from another folder, as the comment's step will, so that the checkout cannot pass for an install.
          local program
          program=$("$1" -c 'import sys; print(sys.executable)' 2>/dev/null) || return 0
          if (cd / && "$program" -c 'import pytest_memorybench' 2>/dev/null); then
            echo "path=$program" >> "$GITHUB_OUTPUT"
            exit 0
          fi
        }
        if [ -n "$MB_PYTHON" ]; then
          try "$MB_PYTHON"
        else
          try python
          for folder in "${UV_PROJECT_ENVIRONMENT:-.venv}" "${GITHUB_WORKSPACE:-.}/.venv" "$(poetry env info --path 2>/dev/null)"; do
            if [ -n "$folder" ]; then
              try "$folder/bin/python"
              try "$folder/Scripts/python.exe"
            fi
          done
        fi
        echo "::error::No Python with pytest-memorybench was found. Install it before this action, or set the input python."
        exit 1

    - name: Look up the merge queue's pull request
      if: github.event_name == 'merge_group'
      shell: bash
      working-directory: ${{ runner.temp }}
      env:
        GITHUB_TOKEN: ${{ github.token }}
        MB_PYTHON: ${{ steps.python.outputs.path }}
      run: |
        "$MB_PYTHON" -m pytest_memorybench.cli.ci look-up --out=memorybench-queued.json

    - name: Restore datasets
      id: data
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/memorybench-data
        key: ${{ inputs.name }}/data/
        restore-keys: ${{ inputs.name }}/data/

    # GitHub tries every key in a pull request's own cache before it looks in the base branch's. So a pull request's
    # keys start with its base commit, and once that moves, only the base's entries match. A push has no such commit.
    - name: Restore model replies
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/memorybench-cache
        key: ${{ inputs.name }}/${{ github.event.pull_request.base.sha }}replies/
        restore-keys: |
          ${{ inputs.name }}/${{ github.event.pull_request.base.sha }}replies/
          ${{ inputs.name }}/replies/

    - name: Restore recordings
      if: inputs.cache-recordings == 'true'
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/memorybench-recordings/${{ inputs.name }}
        key: ${{ inputs.name }}/${{ github.event.pull_request.base.sha }}recordings/
        restore-keys: |
          ${{ inputs.name }}/${{ github.event.pull_request.base.sha }}recordings/
          ${{ inputs.name }}/recordings/

    - name: Restore the base's run, for the report
      if: github.event_name == 'pull_request'
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/memorybench-before/${{ inputs.name }}
        key: ${{ inputs.name }}/run/${{ github.event.pull_request.base.sha }}

    # If this step fails, those below still run, and the action fails.
    - name: Run the gate
      id: gate
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        MEMORYBENCH_DATA: ${{ runner.temp }}/memorybench-data
        MEMORYBENCH_CACHE: ${{ runner.temp }}/memorybench-cache
        MB_OUT: ${{ runner.temp }}/memorybench-out/${{ inputs.name }}
        MB_BEFORE: ${{ runner.temp }}/memorybench-before/${{ inputs.name }}
        MB_SUITES: ${{ inputs.suites }}
        MB_ARGS: ${{ inputs.args }}
        MB_SNAPSHOT_DIR: ${{ inputs.snapshot-dir }}
        MB_BASELINES: ${{ inputs.baselines }}
        MB_LABEL: ${{ inputs.accept-label }}
        MB_SHARDS: ${{ inputs.shards }}
        MB_PYTHON: ${{ steps.python.outputs.path }}
        MB_QUEUED: ${{ runner.temp }}/memorybench-queued.json
        MB_RECORD: ${{ inputs.record }}
        MB_RECORDINGS: ${{ inputs.recordings }}
        MB_CACHED: ${{ inputs.cache-recordings }}
        MB_CACHE: ${{ runner.temp }}/memorybench-recordings/${{ inputs.name }}
      run: |
        [ "$MB_CACHED" = true ] || MB_CACHE=
        # A provider may start a program of its environment.
        PATH="$(cd "$(dirname "$MB_PYTHON")" && pwd):$PATH"
        "$MB_PYTHON" -m pytest_memorybench.cli.ci gate --github --out="$MB_OUT" --before="$MB_BEFORE" \
          --suites="$MB_SUITES" --args="$MB_ARGS" --snapshot-dir="$MB_SNAPSHOT_DIR" --baselines="$MB_BASELINES" \
          --accept-label="$MB_LABEL" --shards="$MB_SHARDS" --queued="$MB_QUEUED" \
          --record="$MB_RECORD" --recordings="$MB_RECORDINGS" --recordings-cache="$MB_CACHE"

    - name: Keep this run for later pull requests
      id: keep
      if: github.event_name == 'push'
      shell: bash
      env:
        MB_OUT: ${{ runner.temp }}/memorybench-out/${{ inputs.name }}
        MB_BEFORE: ${{ runner.temp }}/memorybench-before/${{ inputs.name }}
      run: |
        mkdir -p "$MB_BEFORE"
        cp -R "$MB_OUT/run/." "$MB_BEFORE"

    - name: Save this run
      if: steps.keep.outcome == 'success'
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/memorybench-before/${{ inputs.name }}
        key: ${{ inputs.name }}/run/${{ github.sha }}

    - name: Upload the report
      id: upload
      if: ${{ !cancelled() }}
      uses: actions/upload-artifact@v6
      with:
        name: ${{ inputs.name }}
        path: ${{ runner.temp }}/memorybench-out/${{ inputs.name }}
        overwrite: true

    - name: Comment on the pull request
      if: ${{ !cancelled() && github.event_name == 'pull_request' && inputs.comment == 'true' && steps.python.outputs.path != '' }}
      shell: bash
      # Outside the checkout, so that no file of the pull request is imported beside the token.
      working-directory: ${{ runner.temp }}
      env:
        GITHUB_TOKEN: ${{ github.token }}
        MB_OUT: ${{ runner.temp }}/memorybench-out/${{ inputs.name }}
        MB_NAME: ${{ inputs.name }}
        MB_REPORT_URL: ${{ steps.upload.outputs.artifact-url }}
        MB_PYTHON: ${{ steps.python.outputs.path }}
      run: |
        "$MB_PYTHON" -m pytest_memorybench.cli.ci comment --out="$MB_OUT" --name="$MB_NAME" --report-url="$MB_REPORT_URL"

    - name: Save datasets
      if: ${{ !cancelled() && steps.gate.outputs.data-key != '' && !endsWith(steps.data.outputs.cache-matched-key, steps.gate.outputs.data-key) }}
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/memorybench-data
        key: ${{ inputs.name }}/data/${{ steps.gate.outputs.data-key }}

    # Replies that were paid for are kept even from a run that was cancelled.
    - name: Save model replies
      if: ${{ always() }}
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/memorybench-cache
        key: ${{ inputs.name }}/${{ github.event.pull_request.base.sha }}replies/${{ github.run_id }}-${{ github.run_attempt }}

    # A pull request's cache is its own, so only a run of the base branch changes what others replay.
    # A run that records nothing, as a fork's, saves nothing: its copy would hide a newer one of the base.
    - name: Save recordings
      if: >-
        ${{ always() && inputs.cache-recordings == 'true' && inputs.record != 'none'
        && github.event.pull_request.head.repo.full_name == github.event.pull_request.base.repo.full_name }}
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/memorybench-recordings/${{ inputs.name }}
        key: ${{ inputs.name }}/${{ github.event.pull_request.base.sha }}recordings/${{ github.run_id }}-${{ github.run_attempt }}
