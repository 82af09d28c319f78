#!/usr/bin/env bash
# Builds the wheel, installs it without extras outside the checkout, and uses it there in an ASCII locale.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
uv=$checkout/.venv/bin/uv
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

"$uv" build --quiet --wheel --out-dir dist "$checkout"
"$uv" venv --quiet --python "$checkout/.venv/bin/python" env
"$uv" pip install --quiet --python env/bin/python --constraints "$checkout/constraints.txt" dist/*.whl

export LC_ALL=C PYTHONUTF8=0 PYTHONCOERCECLOCALE=0
env/bin/evenmatch demo --out demo >/dev/null
test -n "$(find demo -name report.html -size +100k)"

names_extra() {
    local status=0
    env/bin/evenmatch evaluate demo/plan.toml "${@:2}" 2>message || status=$?
    test "$status" = 2 && grep -qF "evenmatch[$1]" message
}
names_extra pdf --format pdf
names_extra docx --format docx
names_extra dask --scheduler local
echo "The wheel works without extras."
