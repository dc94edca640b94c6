# Publishes the image, the Helm chart and the npm package for a tag such as v1.2.3.
#
# Repository variables
#   OCI_PREFIX     REGISTRY/PATH. The image goes to PATH/weir, and the chart to PATH/charts/weir.
#   NPM_REGISTRY   The URL of the npm registry.
# Secrets
#   OCI_USERNAME, OCI_PASSWORD, NPM_TOKEN
name: release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  OCI_PREFIX: ${{ vars.OCI_PREFIX }}
  NPM_REGISTRY: ${{ vars.NPM_REGISTRY }}

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - name: Check the tag and the settings
        env:
          HAS_SECRETS: ${{ secrets.OCI_USERNAME != '' && secrets.OCI_PASSWORD != '' && secrets.NPM_TOKEN != '' }}
        run: |
          fail() { echo "::error::$1"; exit 1; }
          version="$(node -p 'require("./package.json").version')"
          [ "$GITHUB_REF_NAME" = "v$version" ] ||
            fail "The tag is $GITHUB_REF_NAME, but package.json says $version. Set the version there and in Chart.yaml, and tag again."
          [ -n "$OCI_PREFIX" ] || fail "Set the repository variable OCI_PREFIX to REGISTRY/PATH."
          [ -n "$NPM_REGISTRY" ] || fail "Set the repository variable NPM_REGISTRY to the npm registry's URL."
          [ "$HAS_SECRETS" = true ] || fail "Set the secrets OCI_USERNAME, OCI_PASSWORD and NPM_TOKEN."
      # The tests install kube-apiserver, Helm and the rest with it.
      - uses: mamba-org/setup-micromamba@v2
      - name: Allow user namespaces, which the image's test needs
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run

  image-and-chart:
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Run the image before it is published
        run: |
          docker build --tag weir .
          docker run --rm --read-only --cap-drop ALL --network none weir demo --cloud azure
          docker run --rm --read-only --cap-drop ALL --network none weir demo --cloud aws
      - name: Package the chart
        run: |
          sed -i "s|^  repository: weir$|  repository: $OCI_PREFIX/weir|" charts/weir/values.yaml
          helm package charts/weir
      - name: Sign in to the registry
        env:
          OCI_USERNAME: ${{ secrets.OCI_USERNAME }}
          OCI_PASSWORD: ${{ secrets.OCI_PASSWORD }}
        run: |
          docker login "${OCI_PREFIX%%/*}" --username "$OCI_USERNAME" --password-stdin <<<"$OCI_PASSWORD"
          helm registry login "${OCI_PREFIX%%/*}" --username "$OCI_USERNAME" --password-stdin <<<"$OCI_PASSWORD"
      # The image's last stage runs no command, so arm64 needs no emulation.
      - name: Publish the image
        run: |
          docker buildx create --use
          docker buildx build --push --platform linux/amd64,linux/arm64 \
            --tag "$OCI_PREFIX/weir:${GITHUB_REF_NAME#v}" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --label "org.opencontainers.image.revision=$GITHUB_SHA" \
            --label "org.opencontainers.image.version=${GITHUB_REF_NAME#v}" .
      - name: Publish the chart
        run: helm push "weir-${GITHUB_REF_NAME#v}.tgz" "oci://$OCI_PREFIX/charts"

  # Last, because npm never lets a version be published again.
  package:
    needs: image-and-chart
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 24
          package-manager-cache: false
      - run: npm ci --ignore-scripts
      - run: npm run build
      - name: Publish the package
        env:
          NPM_TOKEN: ${{ secrets.NPM_TOKEN }}
        run: |
          registry="${NPM_REGISTRY%/}/"
          npm config set "${registry#*:}:_authToken" "$NPM_TOKEN"
          npm publish --ignore-scripts --registry "$registry"
