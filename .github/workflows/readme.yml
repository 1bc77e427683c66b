# Runs the README's two commands, as a new user would. The tests of hosts skip here: see .ci/run.
name: README
on: [push, pull_request]
permissions:
  contents: read

jobs:
  commands:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    defaults:
      run:
        shell: bash
    steps:
      - name: Check out links and line ends as they are
        run: git config --global core.symlinks true && git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Take the commands from the README
        run: |
          grep '^python3 -m venv' README.md > "$RUNNER_TEMP/commands"
          if [ "$RUNNER_OS" = Windows ]; then
            sed -i 's|\.venv/bin|.venv/Scripts|g; s|^python3|python|' "$RUNNER_TEMP/commands"
          fi
      - name: Show a failure's digest
        run: bash -c "$(sed -n 1p "$RUNNER_TEMP/commands")" | grep test_total_1313
      - name: Run the tests
        env:
          CI: "" # so that a test which lacks a host skips
        run: bash -c "$(sed -n 2p "$RUNNER_TEMP/commands")"
