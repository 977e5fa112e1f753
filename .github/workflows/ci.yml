name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    name: ./run ${{ matrix.command }}
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        command: [test, demo, mpi, lint, toolchains]
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
      # The checkout belongs to the runner's user, and the container runs as root.
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: ./run ${{ matrix.command }}

  # Catch2 and Eigen are the pinned downloads here. These suites need nothing else.
  other-systems:
    name: ${{ matrix.name }}
    runs-on: ${{ matrix.system }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        include:
          - name: MSVC
            system: windows-latest
            options: -DDESCENT_TEST_HOSTS=windows
          - name: macOS
            system: macos-latest
            options: -DCMAKE_OSX_DEPLOYMENT_TARGET=13.3
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - run: >-
          cmake -B build/ci ${{ matrix.options }} -DDESCENT_BUILD_EXAMPLES=OFF
          -DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON
          -DDESCENT_TEST_SUITES="rules;step;minimize;solve;training;files;hosts;rounding;docs"
      - run: cmake --build build/ci --config Release --parallel 3
      - run: ctest --test-dir build/ci --build-config Release --output-on-failure --no-tests=error
