# Finds or installs the tools that ./run needs. Tools and build outputs go into one cache directory outside the checkout.

cache_directory=${UNBRAID_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/unbraid}
wasm_target=wasm32-unknown-unknown
export PATH="$PATH:$cache_directory/binaryen/bin:$cache_directory/node_modules/.bin"
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$cache_directory/target}

has_command() { command -v "$1" >/dev/null; }

exit_with_requirement() {
  echo "Unbraid needs $1. $2" >&2
  exit 1
}

# Cargo checks the Rust version itself.
require_toolchain() {
  has_command node && node -e 'process.exit(parseInt(process.versions.node) >= 26 ? 0 : 1)' ||
    exit_with_requirement "Node.js 26 or later" "Install it from https://nodejs.org."
  [ -d "$(rustc --print target-libdir --target $wasm_target 2>/dev/null)" ] || rustup target add $wasm_target ||
    exit_with_requirement "Rust 1.100 or later with the $wasm_target target" "Install rustup from https://rustup.rs."
}

# conda-forge has a native build. The npm package is a slower WebAssembly build.
require_wasm_opt() {
  has_command wasm-opt && return
  if has_command micromamba; then
    micromamba create --quiet --yes --prefix "$cache_directory/binaryen" --channel conda-forge binaryen
  else
    npm install --prefix "$cache_directory" binaryen
  fi || exit_with_requirement wasm-opt "Install Binaryen."
}

require_npm_packages() {
  [ node_modules/.package-lock.json -nt package-lock.json ] || npm ci --no-audit --no-fund
}

find_chromium() { command -v chromium || command -v chromium-browser || command -v google-chrome || true; }

# Sets CHROMIUM to the path of a browser, or leaves it empty to select Playwright's own.
require_chromium() {
  require_npm_packages
  CHROMIUM=${CHROMIUM:-$(find_chromium)}
  if [ -z "$CHROMIUM" ] && has_command apt-get && [ "$(id -u)" = 0 ]; then
    { apt-get update -qq && apt-get install -y -qq chromium; } || true
    CHROMIUM=$(find_chromium)
  fi
  [ -n "$CHROMIUM" ] || npx playwright install chromium ||
    exit_with_requirement Chromium "Install it, or set CHROMIUM to its path."
  export CHROMIUM
}

anndata_venv=$cache_directory/anndata

# Installs the latest anndata into a virtual environment, unless it is there or python3 is missing.
install_anndata() {
  [ ! -e "$anndata_venv/installed" ] && has_command python3 || return 0
  local python=python3
  # anndata 0.14 requires Python 3.13. With an older one, pip selects the last release that supports it.
  if ! python3 -c 'import sys; sys.exit(sys.version_info < (3, 13))' && has_command micromamba &&
    micromamba create --quiet --yes --prefix "$cache_directory/python" --channel conda-forge python=3.13; then
    python=$cache_directory/python/bin/python3
  fi
  "$python" -m venv --clear "$anndata_venv" && "$anndata_venv/bin/pip" install --quiet anndata &&
    touch "$anndata_venv/installed" || echo "anndata could not be installed, so its test is ignored." >&2
}
