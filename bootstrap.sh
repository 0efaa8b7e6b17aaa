#!/usr/bin/env bash
# Builds .venv around the interpreter and numpy that GNU Radio was compiled for.
set -euo pipefail
cd "$(dirname "$0")"

# The release that the tests run on. Set RFFI_TORCH to install another.
torch=${RFFI_TORCH:-torch==2.13.0}

has() { "$1" -c "import $2" 2>/dev/null; }

apt_install() {
    if ! command -v apt-get >/dev/null; then
        echo "Install $* with your package manager, or activate a conda environment" \
            "that has GNU Radio, then run this again." >&2
        exit 1
    fi
    local as_root=()
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    echo "Installing $* with ${as_root[*]:+sudo }apt-get."
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
}

# The python3 on PATH is often not the one that GNU Radio is built for, so it comes last.
python=
for candidate in ${CONDA_PREFIX:+"$CONDA_PREFIX/bin/python"} /usr/bin/python3 "$(command -v python3 || true)"; do
    if [[ $candidate != "$PWD"/.venv/* ]] && has "$candidate" gnuradio.gr; then
        python=$candidate
        break
    fi
done
if [ -z "$python" ]; then
    echo "GNU Radio is not installed."
    apt_install gnuradio python3-venv
    python=/usr/bin/python3
fi
has "$python" ensurepip || apt_install python3-venv

numpy_major=$("$python" -s -c 'import numpy; print(numpy.__version__.split(".")[0])')
built_for="$python numpy$numpy_major $PWD"
wanted="$torch $(cksum <pyproject.toml)"

if [ "$(cat .venv/built-for 2>/dev/null)" != "$built_for" ]; then
    echo "Creating .venv on $python with numpy $numpy_major."
    "$python" -m venv --clear --system-site-packages .venv
    echo "$built_for" >.venv/built-for
fi
if [ "$(cat .venv/installed 2>/dev/null)" != "$wanted" ]; then
    echo "Installing gr-rffi and its dependencies into .venv."
    .venv/bin/python -m pip install --quiet "numpy>=1.26,==$numpy_major.*" "$torch" --editable '.[dev]'
    echo "$wanted" >.venv/installed
fi

# Compile the detector once here, and not in each of the processes that the tests and the demo start together.
.venv/bin/python -m rffi.deployment.kernels
