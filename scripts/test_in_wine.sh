#!/usr/bin/env bash
# Runs the default suite on a Windows Python, under Wine. Its arguments go to pytest:
#
#     scripts/test_in_wine.sh -n0 tests/store
#
# The first run prepares that Python in WINE_TEST_FOLDER. Remove the folder to prepare it anew.
set -euo pipefail
cd "$(dirname "$0")/.."

folder="${WINE_TEST_FOLDER:-${XDG_CACHE_HOME:-$HOME/.cache}/memory-honcho-wine}"
python="$folder/python"
version=3.11 # Later ones ask Windows for its version in a way that crashes Wine 8.
export WINEPREFIX="$folder/prefix" WINEARCH=win64 WINEDEBUG=-all
# Microsoft's C runtime comes with this Python, and Wine's lacks functions that numpy calls. The rest would open windows.
export WINEDLLOVERRIDES="ucrtbase=native,builtin;mscoree,mshtml,winemenubuilder.exe,winedbg.exe="

need() {
    if ! command -v "$1" >/dev/null; then
        echo "$0 needs $1: $2" >&2
        exit 1
    fi
}

need wine "on Debian, apt install wine wine64"
need uv "pip install uv"

if [ ! -e "$folder/prepared" ]; then
    need micromamba "it fetches Python for Windows from conda-forge"
    need x86_64-w64-mingw32-gcc "on Debian, apt install gcc-mingw-w64-x86-64-win32"
    mkdir -p "$folder"
    micromamba create --quiet --yes --prefix "$python" --platform win-64 --override-channels --channel conda-forge \
        "python=$version"
    cp -n "$python"/Library/bin/*.dll "$python" # Some tests empty the PATH, on which conda-forge's Python seeks these.
    wine wineboot --init
    wine winecfg -v win10

    # Wine 8 lacks this library, from which every extension written in Rust takes its random numbers.
    x86_64-w64-mingw32-gcc -shared -o "$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll" -x c - -ladvapi32 <<'C'
#include <windows.h>
#include <ntsecapi.h>
__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE data, SIZE_T size) { return RtlGenRandom(data, size); }
C
    touch "$folder/prepared"
fi

packages="$python/Lib/site-packages"
uv export --quiet --no-hashes |
    uv pip install --quiet --target "$packages" --python-platform windows --python-version "$version" \
        --no-compile-bytecode --requirements -
echo "Z:$PWD/lib" >"$packages/checkout.pth" # Wine's drive Z: is the root folder.

WINEDLLOVERRIDES+=";mountmgr.sys=" # Asking it for the volume makes each stat three times as slow.
unset PYTHONDONTWRITEBYTECODE # Every process that a test starts would compile its imports again.
export WINEPATH="Z:$python"
# Python cannot start on a file or a terminal that Wine hands down, but it can on pipes.
true | wine "$python/python.exe" -m pytest "$@" 2>&1 | cat
