#!/usr/bin/env bash
# Installs the system packages that some of the report's tests need: a browser, fonts for Arabic and Chinese, LaTeX
# and LibreOffice. It never asks for a password. Where it cannot install them it says why, and those tests skip.
set -uo pipefail

packages=(chromium fonts-noto-core fonts-noto-cjk texlive-latex-base texlive-latex-recommended libreoffice-writer)

give_up() {
    echo "$1 The tests that need a missing package will skip. To run them too, install: ${packages[*]}" >&2
    exit 0
}

command -v apt-get >/dev/null || give_up "System packages are installed with apt-get, which this machine lacks."

missing=()
for package in "${packages[@]}"; do
    if [ "$(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null)" != installed ]; then
        missing+=("$package")
    fi
done
if [ "${#missing[@]}" = 0 ]; then
    exit 0
fi
packages=("${missing[@]}")

apt_get=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=60)
if [ "$(id -u)" != 0 ]; then
    sudo --non-interactive true 2>/dev/null || give_up "Installing system packages takes root, or sudo without a password."
    apt_get=(sudo --non-interactive "${apt_get[@]}")
fi

echo "Installing system packages for the tests: ${packages[*]}"
"${apt_get[@]}" update || echo "apt-get could not refresh every list of packages. Trying with those that it has." >&2
"${apt_get[@]}" install --yes --no-install-recommends "${packages[@]}" >/dev/null ||
    give_up "apt-get could not install the system packages."
