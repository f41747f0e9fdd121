# A tag such as v0.1.0 makes a draft release. A manual run only builds.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  CARGO_INCREMENTAL: 0
  RUSTUP_TOOLCHAIN: "1.95"

defaults:
  run:
    shell: bash

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal
      - name: The tag is the version
        if: github.ref_type == 'tag'
        run: test "v$(cargo pkgid -p weaver | sed 's/.*[#@]//')" = "$GITHUB_REF_NAME"
      - run: cargo test --locked
      - run: cargo package --locked --workspace --no-verify

  build:
    needs: check
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { os: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { os: macos-15, target: aarch64-apple-darwin }
          - { os: macos-15-intel, target: x86_64-apple-darwin }
          - { os: windows-2025, target: x86_64-pc-windows-msvc, ending: .exe }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    env:
      TARGET: ${{ matrix.target }}
      # So that the program needs no Visual C++ runtime.
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal
      - run: cargo build --locked --release -p weaver --target "$TARGET"
      - name: Run the program and pack it
        env:
          PROGRAM: weaver${{ matrix.ending }}
        run: |
          folder=weaver-$TARGET
          mkdir -p dist "$folder/completions"
          cp "target/$TARGET/release/$PROGRAM" LICENSE README.md "$folder"
          cp crates/weaver-data/src/tokens/o200k_base.LICENSE "$folder"
          "$folder/$PROGRAM" demo
          for shell in bash fish powershell zsh; do
            "$folder/$PROGRAM" completions "$shell" > "$folder/completions/$shell"
          done
          if [ "$RUNNER_OS" = Windows ]; then
            7z a "dist/$folder.zip" "$folder"
          else
            tar -czf "dist/$folder.tar.gz" "$folder"
          fi
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          rust-toolchain: "1.95"
          manylinux: "2_28"
          # On Linux it builds in a container, which must not reuse what the newer system built.
          args: --locked --release --out wheels --target-dir target/wheel
      - name: Run the wheel outside the checkout
        run: |
          cp wheels/*.whl dist
          python -m pip install dist/*.whl
          cd "$RUNNER_TEMP"
          python -c "import weaver"
          weaver demo
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist
          if-no-files-found: error

  release:
    needs: build
    if: github.ref_type == 'tag'
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - name: Draft the release, with checksums
        working-directory: dist
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum weaver* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes ./*
