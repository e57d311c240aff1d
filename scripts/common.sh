# shellcheck shell=bash
# What the scripts share: installing packages, and building. Source it from the repository's root.

build_dir=${SHARDWRIGHT_BUILD_DIR:-build}

build_packages=(
  g++ make cmake
  libopenmpi-dev openmpi-bin libtbb-dev libmetis-dev libhwy-dev libhdf5-dev
  libboost-json1.81-dev libboost-program-options1.81-dev libfmt-dev
  libonnx-dev libprotobuf-dev zlib1g-dev libxxhash-dev
)
test_packages=(libgtest-dev libgmock-dev libbenchmark-dev libonnx-testdata python3 time hdf5-tools chromium zsh fish)

# From version 22 clang-tidy does not search the system's headers, which halves its time.
# shellcheck disable=SC2034
lint_packages=(git clang-format clang-tidy-22 shellcheck)
# Clang compiles instrumented code faster than GCC.
# shellcheck disable=SC2034
sanitizer_packages=(clang libclang-rt-14-dev)

# shellcheck disable=SC2034
framework_sources=(python/shardwright/torch python/shardwright/jax examples bench/execution.py)

is_debian_12() {
  grep -qsx 'ID=debian' /etc/os-release && grep -qsx 'VERSION_ID="12"' /etc/os-release
}

# As environment.yml makes it.
is_own_conda_environment() { [[ -n ${CONDA_PREFIX:-} && -e $CONDA_PREFIX/include/metis.h ]]; }

# install_packages NAME...: on Debian 12, installs those that are missing. Elsewhere packages have
# other names, so it is left to CMake to say what it cannot find.
install_packages() {
  if ! is_debian_12 || is_own_conda_environment; then return 0; fi
  local package missing=() as_root=()
  for package in "$@"; do
    if [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null) != installed ]]; then
      missing+=("$package")
    fi
  done
  ((${#missing[@]} > 0)) || return 0

  echo "Installing ${missing[*]}" >&2
  ((EUID == 0)) || as_root=(sudo)
  # One unreachable source fails the update, but need not fail the installation.
  "${as_root[@]}" apt-get update -qq || true
  if ! "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
      apt-get install --yes --quiet --no-install-recommends "${missing[@]}" >&2; then
    echo "These packages are missing and could not be installed. Run as root:" >&2
    echo "  apt-get install ${missing[*]}" >&2
    return 1
  fi
}

# Into $build_dir/venv: the Python linters, and what the tests and benchmarks import.
install_python_tools() {
  local venv=$build_dir/venv
  cmp -s scripts/requirements.txt "$venv/installed.txt" && return
  install_packages python3-venv
  python3 -m venv "$venv"
  "$venv/bin/pip" install --quiet --requirement scripts/requirements.txt >&2
  cp scripts/requirements.txt "$venv/installed.txt"
}

# Into $build_dir/frameworks. PyTorch's own package would bring gigabytes of CUDA with it.
install_frameworks() {
  local prefix manager
  prefix=$(realpath -m "$build_dir/frameworks")
  cmp -s scripts/framework-requirements.txt "$prefix/installed.txt" && return
  if ! manager=$(type -P micromamba || type -P mamba || type -P conda); then
    echo "A CPU build of PyTorch comes from conda-forge. Install micromamba, mamba or conda." >&2
    return 1
  fi
  rm -rf "$prefix"
  "$manager" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
    python=3.12 pytorch-cpu=2.13 pip >&2
  "$prefix/bin/pip" install --quiet --requirement scripts/framework-requirements.txt >&2
  cp scripts/framework-requirements.txt "$prefix/installed.txt"
}

# Into $build_dir/launcher and $build_dir/maxtext. MaxText needs Python 3.12, and torchtitan a newer
# PyTorch than the frameworks' own, which brings gigabytes of CUDA with it.
install_launchers() {
  local name venv
  for name in launcher maxtext; do
    venv=$build_dir/$name
    cmp -s "scripts/$name-requirements.txt" "$venv/installed.txt" && continue
    install_frameworks
    "$build_dir/frameworks/bin/python" -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet --no-compile --requirement "scripts/$name-requirements.txt" >&2
    cp "scripts/$name-requirements.txt" "$venv/installed.txt"
  done
}

# One compiler for each core, as far as there is 2 GB of memory for each.
job_count() {
  local cores by_memory
  cores=$(nproc)
  by_memory=$(awk '/^MemAvailable:/ { print int($2 / 2000000) }' /proc/meminfo)
  echo $((by_memory < 1 ? 1 : by_memory < cores ? by_memory : cores))
}

# configure [CMAKE_OPTION...]
configure() {
  cmake -S . -B "$build_dir" --log-level=WARNING "$@" >&2 && return
  echo "The build could not be set up; what is missing is named above." >&2
  echo "Shardwright needs what Debian 12 calls: ${build_packages[*]}" >&2
  echo "Its tests also need: ${test_packages[*]}" >&2
  return 1
}

# build TARGET...
build() {
  cmake --build "$build_dir" --parallel "$(job_count)" --target "$@" >&2
}

# Lets Open MPI run as root, and with more ranks than cores.
allow_mpirun_anywhere() {
  export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
}
