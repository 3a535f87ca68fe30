name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  tox:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        environment: [check, regression]
    env:
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
      PIP_CONSTRAINT: ${{ github.workspace }}/.ci/constraints.txt
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - run: pip install tox
      - run: tox -e ${{ matrix.environment }}
