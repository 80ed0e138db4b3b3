name: Release

on:
  push:
    tags: ['v*']

permissions:
  contents: read

jobs:
  packages:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 60
    steps:
      - name: Install what the checkout and micromamba's action need
        run: apt-get update -qq && apt-get install -y -qq --no-install-recommends bzip2 ca-certificates git
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: The tag is the program's version
        run: grep -F "project(rdmawatch VERSION ${GITHUB_REF_NAME#v} " CMakeLists.txt
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: ./run package
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: build/package

  release:
    needs: packages
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          name: packages
          path: build/package
      - name: Build the image
        run: |
          image=rdmawatch:${GITHUB_REF_NAME#v}
          buildah build -f deploy/Containerfile -t "$image" .
          buildah push "$image" "oci-archive:build/package/rdmawatch-${GITHUB_REF_NAME#v}-image.tar:$image"
      - name: Package the chart, with runbook links to this tag's manual
        run: |
          docs=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/$GITHUB_REF_NAME/docs
          sed -i "s|^  docsUrl: .*|  docsUrl: $docs|" deploy/helm/rdmawatch/values.yaml
          helm package deploy/helm/rdmawatch --destination build/package
      - name: Publish them
        working-directory: build/package
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum -- rdmawatch* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes ./*
