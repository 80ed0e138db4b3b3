name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  ci:
    runs-on: ubuntu-latest
    container:
      image: debian:12
      # Something must reap the processes that the tests end.
      options: --init
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        command: [.ci/run, ./run sanitize address]
    steps:
      - name: Install what the checkout and micromamba's action need
        run: apt-get update -qq && apt-get install -y -qq --no-install-recommends bzip2 ca-certificates git
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      # ./run gets Helm and a Kubernetes control plane with it.
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - name: Let git read a checkout that the runner's user owns
        run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: ${{ matrix.command }}
