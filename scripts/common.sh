# shellcheck shell=bash
# What scripts/demo, scripts/test and .ci/run share: installing packages and configuring a build.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
offline=false

die() {
  echo "${0##*/}: $*" >&2
  exit 2
}

heading() { printf '\n== %s\n' "$*" >&2; }

# Prints the comment at the top of the running script.
usage() { sed -n '2,/^[^#]/s/^# \?//p' "$0"; }

as_root() {
  if ((EUID == 0)); then
    "$@"
  elif command -v sudo >/dev/null; then
    sudo "$@"
  else
    return 1
  fi
}

apt_install() {
  if [[ -z ${apt_updated:-} ]]; then
    # One unreachable source makes this fail, though the others may do.
    as_root apt-get update -qq || true
    apt_updated=true
  fi
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=120 "$@" >/dev/null
}

# Prints the packages named that aren't installed. Prints none where it can't or mustn't install.
missing() {
  if $offline || ! command -v apt-get >/dev/null; then return; fi
  local package
  for package; do
    dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
      echo "$package"
  done
}

require_packages() {
  local packages
  mapfile -t packages < <(missing "$@")
  if ((${#packages[@]} == 0)); then return; fi
  heading "Installing ${packages[*]}"
  apt_install "${packages[@]}" ||
    die "couldn't install them. As root, run: apt-get install ${packages[*]}"
}

try_packages() {
  local package
  for package in $(missing "$@"); do
    heading "Installing $package"
    apt_install "$package" || echo "Going on without $package." >&2
  done
}

# Usage: try_heif_plugins CODEC...
# Debian 12's libheif has its codecs built in. Later ones list the packages of their plug-ins.
try_heif_plugins() {
  local related codec
  related=$(dpkg-query -W -f '${Depends} ${Recommends} ${Suggests}' libheif1 2>/dev/null) || return 0
  if [[ $related != *libheif-plugin-* ]]; then return; fi
  for codec; do try_packages "libheif-plugin-$codec"; done
}

# Installs what a build needs, and any further packages named.
install_dependencies() {
  require_packages g++ cmake ninja-build libcli11-dev libexpat1-dev libfmt-dev libjpeg-dev \
    libpng-dev libprotozero-dev libutf8proc-dev libyaml-cpp-dev nlohmann-json3-dev zlib1g-dev "$@"
  # Without these the device 'cpu' runs the reference loops.
  try_packages libdnnl-dev libhwy-dev
  # Without one of these, files of its format are refused.
  try_packages libgif-dev libheif-dev libtiff-dev libwebp-dev
  try_heif_plugins libde265 aomdec
  # Without this, models on the Hugging Face hub can't be downloaded. Any of its variants will do.
  [[ -n $(compgen -G '/usr/include/*/curl/curl.h') ]] || try_packages libcurl4-openssl-dev
}

# Usage: configure PRESET [CMAKE_OPTION...]
configure() {
  command -v cmake >/dev/null || die "CMake is missing; README.md lists what a build needs"
  local options=("${@:2}")
  if ! command -v ninja >/dev/null; then options+=(-G "Unix Makefiles"); fi
  heading "Building in build/$1"
  cmake -S "$root" --preset "$1" "${options[@]}"
}

# Usage: build PRESET [TARGET...]
build() {
  local targets=("${@:2}")
  cmake --build "$root/build/$1" --parallel "$(nproc)" --target "${targets[@]:-all}"
}
