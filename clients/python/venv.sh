# shellcheck shell=bash
# Sourced from the repository's root.

# make_venv DIRECTORY EXTRA: installs the package in place, unless nothing it is built from changed.
make_venv() {
  local venv=$1 extra=$2 stamp
  stamp=$({
    pwd
    python3 --version
    cat clients/python/{pyproject.toml,hatch_build.py} proto/fairshare/v1/*.proto
  } | sha256sum)
  if [[ -d clients/python/src/fairshare/v1 && $(cat "$venv/stamp" 2>/dev/null) == "$stamp" ]]; then
    return
  fi
  python3 -m venv --clear "$venv"
  "$venv/bin/pip" install --quiet --disable-pip-version-check --editable "clients/python[$extra]"
  echo "$stamp" >"$venv/stamp"
}
