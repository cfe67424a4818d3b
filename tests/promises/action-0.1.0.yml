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

runs:
  using: composite
  steps:
    - name: Restore datasets
      id: data
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/memorybench-data
        key: ${{ inputs.name }}/data/
        restore-keys: ${{ inputs.name }}/data/

    - name: Restore model replies
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/memorybench-cache
        key: ${{ inputs.name }}/replies/
        restore-keys: ${{ inputs.name }}/replies/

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
      run: |
        python -m pytest_memorybench.cli.ci gate --github --out="$MB_OUT" --before="$MB_BEFORE" \
          --suites="$MB_SUITES" --args="$MB_ARGS" --snapshot-dir="$MB_SNAPSHOT_DIR" --baselines="$MB_BASELINES" \
          --accept-label="$MB_LABEL" --shards="$MB_SHARDS"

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
      if: ${{ !cancelled() && github.event_name == 'pull_request' && inputs.comment == 'true' }}
      shell: bash
      # Outside the checkout, so that no file of the pull request is imported beside the token.
      working-directory: ${{ runner.temp }}
      env:
        GITHUB_TOKEN: ${{ github.token }}
        MB_OUT: ${{ runner.temp }}/memorybench-out/${{ inputs.name }}
        MB_NAME: ${{ inputs.name }}
        MB_REPORT_URL: ${{ steps.upload.outputs.artifact-url }}
      run: |
        python -m pytest_memorybench.cli.ci comment --out="$MB_OUT" --name="$MB_NAME" --report-url="$MB_REPORT_URL"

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
        key: ${{ inputs.name }}/replies/${{ github.run_id }}-${{ github.run_attempt }}
