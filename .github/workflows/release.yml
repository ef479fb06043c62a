# A tag such as v0.2.0 makes a draft release. Its addresses are those of the repository that runs this.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  sidecars:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: rustup default stable
      - run: scripts/build-sidecars
      - uses: actions/upload-artifact@v4
        with:
          name: sidecars
          path: target/sidecars/drover-sidecar*

  archives:
    needs: sidecars
    strategy:
      matrix:
        # A Linux binary needs a C library no older than the one that it was built on.
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - uses: actions/download-artifact@v4
        with:
          name: sidecars
          path: target/sidecars
      - run: rustup default stable
      - run: scripts/release --sidecars-are-built
      - run: target/release/drover demo </dev/null
      - uses: actions/upload-artifact@v4
        with:
          name: archive-${{ matrix.runner }}
          path: target/archives/*.tar.gz

  publish:
    needs: archives
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: release
          merge-multiple: true
      - run: |
          homepage=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY
          scripts/release-files release "${GITHUB_REF_NAME#v}" "$homepage" "$homepage/releases/download/$GITHUB_REF_NAME"
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes release/*
        env:
          GH_TOKEN: ${{ github.token }}
