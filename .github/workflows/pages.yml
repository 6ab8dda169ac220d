name: Publish to GitHub Pages

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read
  pages: write
  id-token: write

concurrency:
  group: pages
  cancel-in-progress: true

jobs:
  publish:
    runs-on: ubuntu-latest
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-node@v7
        with:
          node-version: 26
      - uses: actions/cache@v6
        with:
          path: ~/.cache/unbraid
          key: unbraid-${{ hashFiles('Cargo.lock', 'Cargo.toml', 'tools/setup.sh') }}
      # The compiler is pinned, since another may round differently and so change fingerprints.
      - run: rustup toolchain install 1.100.1 --profile default && rustup default 1.100.1
      # Lints, builds dist/ and tests it. A failure stops the deployment.
      - run: .ci/run
      - uses: actions/upload-pages-artifact@v5
        with:
          path: dist
      - id: deployment
        uses: actions/deploy-pages@v5
