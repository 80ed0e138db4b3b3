# shellcheck shell=bash disable=SC2034
# The Debian packages that each job needs, and the function that installs them.

BUILD_PACKAGES=(g++ cmake ninja-build pkgconf libibverbs-dev ibverbs-providers prometheus-cpp-dev
  libspdlog-dev libfmt-dev libcli11-dev libyaml-cpp-dev nlohmann-json3-dev libexpected-dev libmnl-dev libnuma-dev
  libssl-dev libcrypt-dev dpkg-dev zlib1g-dev libre2-dev libutf8proc-dev libcurl4-openssl-dev libibmad-dev
  libibumad-dev libgtest-dev libgmock-dev librapidcheck-dev)
LAB_PACKAGES=(python3 python3-yaml qemu-system-x86 busybox-static cpio kmod xz-utils iproute2 prometheus make libelf1)
TEST_PACKAGES=(openssl python3-pytest ethtool pciutils)
FULL_TEST_PACKAGES=(prometheus-node-exporter perftest chromium prometheus-alertmanager lldpd ibsim-utils
  libumad2sim0 opensm infiniband-diags)
BENCH_PACKAGES=(time linux-perf perftest prometheus-node-exporter victoria-metrics)
FUZZ_PACKAGES=(python3 clang-19 libclang-rt-19-dev llvm-19)
RELEASE_TEST_PACKAGES=(git buildah mmdebstrap lintian openssh-client dropbear-bin python3-grpcio slurmctld slurmd
  slurm-client munge victoria-metrics)
LINT_PACKAGES=(git python3 clang-format-19 clang-tidy-19 shellcheck flake8 mypy python3-typeshed python3-pytest)

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

install_packages() {
  local package missing=()
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian, so nothing is installed for you. The README lists what is needed." >&2
    return
  fi
  for package in "$@"; do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  echo "Installing: ${missing[*]}"
  if [ "$(id -u)" != 0 ] && ! command -v sudo >/dev/null; then
    echo "That needs root, and sudo is missing. As root, run: apt-get install ${missing[*]}" >&2
    return 1
  fi
  as_root apt-get update -qq
  as_root bash "$ROOT/tools/apt-install" "${missing[@]}"
}

# A Node.js from elsewhere brings its own npm, which Debian's would conflict with.
install_node() {
  if ! command -v node >/dev/null || ! command -v npm >/dev/null; then install_packages nodejs npm; fi
}

# install_from_conda FOLDER PROGRAM... -- PACKAGE...: into the user's cache, for what Debian does not have.
install_from_conda() {
  local prefix=${XDG_CACHE_HOME:-$HOME/.cache}/rdmawatch/$1 missing=()
  export PATH=$PATH:$prefix/bin
  while shift && [ "$1" != -- ]; do
    command -v "$1" >/dev/null || missing+=("$1")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  if ! command -v micromamba >/dev/null; then
    echo "Not on PATH: ${missing[*]}. Install them, or micromamba, which would fetch them." >&2
    return
  fi
  echo "Installing into $prefix: ${missing[*]}"
  micromamba create --yes --prefix "$prefix" --override-channels --channel conda-forge "${@:2}" >/dev/null
}

# Debian 12's libefa cannot write, and its libmlx5 lacks Data Direct. In a subshell, so that these programs stay off PATH.
install_new_rdma_core() (
  [ -d "${XDG_CACHE_HOME:-$HOME/.cache}/rdmawatch/rdma-core" ] ||
    install_from_conda rdma-core libefa.so.1 -- 'rdma-core>=54'
)

install_kubernetes_tools() {
  install_from_conda kubernetes helm kubectl kube-apiserver kube-controller-manager kube-scheduler etcd actionlint -- \
    kubernetes-helm=4 kubernetes-client=1.34 kubernetes-server=1.34 etcd actionlint
}

# Docker's own packages bring a runc, and Debian's would remove them.
install_runc() {
  command -v runc >/dev/null || install_packages runc
}
