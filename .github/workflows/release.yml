# A tag such as v0.1.0 publishes. Started by hand, it builds and tries the packages, and publishes nothing.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95.0"

defaults:
  run:
    shell: bash

jobs:
  test:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: { node-version: 22 }
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile default
      - name: Allow user namespaces, and install what the tests run
        run: |
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          sudo apt-get update
          sudo apt-get install -y bubblewrap
      - run: npm test
      - run: npm run lint:platforms

  dependencies:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: EmbarkStudios/cargo-deny-action@v2
        with:
          rust-version: ${{ env.RUSTUP_TOOLCHAIN }}
          arguments: --locked

  build:
    strategy:
      matrix:
        include:
          - { platform: linux-x64-gnu, runner: ubuntu-24.04 }
          - { platform: linux-x64-musl, runner: ubuntu-24.04 }
          - { platform: linux-arm64-gnu, runner: ubuntu-24.04 }
          - { platform: linux-arm64-musl, runner: ubuntu-24.04 }
          - { platform: darwin-x64, runner: macos-15 }
          - { platform: darwin-arm64, runner: macos-15 }
          - { platform: win32-x64-msvc, runner: windows-2022 }
    runs-on: ${{ matrix.runner }}
    env:
      MACOSX_DEPLOYMENT_TARGET: "11.0"
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: { node-version: 22 }
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - name: Install Zig, which links against an old glibc and against musl
        if: startsWith(matrix.platform, 'linux')
        run: |
          python3 -m venv "$RUNNER_TEMP/zig"
          "$RUNNER_TEMP/zig/bin/pip" install cargo-zigbuild==0.24.1 ziglang==0.17.1
          echo "$RUNNER_TEMP/zig/bin" >>"$GITHUB_PATH"
      - run: node scripts/prebuild.mjs ${{ matrix.platform }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: target/prebuilt/${{ matrix.platform }}
          if-no-files-found: error

  pack:
    needs: build
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: { node-version: 22 }
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - uses: actions/download-artifact@v4
        with: { path: target/prebuilt }
      - run: npm run build -- --check --no-rust
      - run: node scripts/pack.mjs --prebuilt target/prebuilt
      - uses: actions/upload-artifact@v4
        with: { name: packages, path: target/packages, if-no-files-found: error }

  try:
    needs: pack
    strategy:
      fail-fast: false
      matrix:
        include:
          - { platform: linux-x64-gnu, runner: ubuntu-24.04, image: "node:20-bullseye" }
          - { platform: linux-x64-musl, runner: ubuntu-24.04, image: "node:22-alpine" }
          - { platform: linux-arm64-gnu, runner: ubuntu-24.04-arm, image: "node:20-bullseye" }
          - { platform: linux-arm64-musl, runner: ubuntu-24.04-arm, image: "node:22-alpine" }
          - { platform: darwin-x64, runner: macos-15-intel }
          - { platform: darwin-arm64, runner: macos-15 }
          - { platform: win32-x64-msvc, runner: windows-2022 }
    runs-on: ${{ matrix.runner }}
    env:
      PLATFORM: ${{ matrix.platform }}
      IMAGE: ${{ matrix.image }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: { node-version: 22 }
      - uses: actions/download-artifact@v4
        with: { name: packages, path: __test__/install/project }
      - name: Install and run
        working-directory: __test__/install/project
        run: |
          echo '{}' >package.json
          steps="npm install --offline --ignore-scripts ./abx-native-[0-9]*.tgz ./abx-native-$PLATFORM-*.tgz
            node portable.mjs
            node same-classes.mjs
            node_modules/.bin/abx-native --version"
          if [ -z "$IMAGE" ]; then
            sh -ec "$steps"
          else
            # Docker's own filter forbids the namespaces of a local sandbox.
            docker run --rm --privileged -v "$PWD:/project" -w /project "$IMAGE" sh -ec "$steps; node job.mjs"
          fi

  publish:
    if: github.event_name == 'push'
    needs: [test, dependencies, try]
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/setup-node@v4
        with: { node-version: 22 }
      - uses: actions/download-artifact@v4
        with: { name: packages }
      # The main package goes last, so that it never names a package that is not ours.
      - name: Publish
        env:
          NPM_TOKEN: ${{ secrets.NPM_TOKEN }}
        run: |
          main="./abx-native-${GITHUB_REF_NAME#v}.tgz"
          [ -f "$main" ] || { echo "The tag is not the version in package.json."; exit 1; }
          registry=$(npm config get registry)
          npm config set "${registry#https:}:_authToken" "$NPM_TOKEN"
          for tarball in ./abx-native-[a-z]*.tgz "$main"; do npm publish "$tarball"; done
