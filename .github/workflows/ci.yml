name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  # The tests of other people's files are skipped, since those are not in the repository.
  test:
    runs-on: ubuntu-latest
    container:
      image: debian:12
      options: --security-opt seccomp=unconfined --shm-size 2g # for io_uring, TSan and the buffers
    strategy:
      fail-fast: false
      matrix:
        target: [check, test, lint-scripts, darwin, test-newest, test-oldest]
    steps:
      - run: apt-get update && apt-get install -y bzip2 ca-certificates git make python3-venv
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: env -u CI make ${{ matrix.target }}

  wheel:
    runs-on: ubuntu-latest
    container: debian:12
    strategy:
      fail-fast: false
      matrix:
        include:
          - {arch: x86_64, targets: test-packages test-wheel}
          - {arch: aarch64, targets: test-aarch64}
    steps:
      - run: apt-get update && apt-get install -y bzip2 ca-certificates git make python3-venv
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory '*'
      - uses: mamba-org/setup-micromamba@v2
      - run: env -u CI make ${{ matrix.targets }}
      - uses: actions/upload-artifact@v4
        with:
          name: dist-${{ matrix.arch }}
          path: build/dist

  publish:
    if: startsWith(github.ref, 'refs/tags/v')
    needs: [test, wheel]
    runs-on: ubuntu-latest
    environment: pypi
    permissions:
      contents: write
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
      - name: Gather the files, which must be of the tag's version
        run: |
          mkdir dist
          cp dist-*/*.whl "dist-x86_64/reelfeed-${GITHUB_REF_NAME#v}.tar.gz" dist
          tar -cf ffmpeg-source.tar dist-*/ffmpeg-source
      - name: Release them, with the source that the LGPL asks for
        run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" dist/* ffmpeg-source.tar
        env:
          GH_TOKEN: ${{ github.token }}
      - uses: pypa/gh-action-pypi-publish@release/v1
