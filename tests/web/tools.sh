# shellcheck shell=bash
# Sourced from the repository's root.

# Fills tests/web/node_modules, unless it already has what the lock file names.
install_page_tools() {
  command -v npm >/dev/null || scripts/setup nodejs npm
  cmp --silent tests/web/package-lock.json tests/web/node_modules/.installed && return
  npm ci --prefix tests/web --ignore-scripts --no-audit --no-fund --loglevel error >&2
  cp tests/web/package-lock.json tests/web/node_modules/.installed
}

# Puts promtool on the PATH. Installing Debian's package would start a server, so it is only unpacked.
install_promtool() {
  PATH+=:$PWD/.cache/prometheus/usr/bin
  command -v promtool >/dev/null && return
  mkdir -p .cache/prometheus
  (
    cd .cache/prometheus || exit
    # Debian 12 has it in the package of the server.
    download() { apt-get download -qq promtool || apt-get download -qq prometheus; }
    if ! download 2>/dev/null; then
      if ((EUID == 0)); then apt-get update -qq; else sudo apt-get update -qq; fi
      download
    fi
    dpkg-deb --fsys-tarfile ./*.deb | tar -x ./usr/bin/promtool
    rm ./*.deb
  )
}
