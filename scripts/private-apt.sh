# shellcheck shell=bash

# private_apt DIR ARCH [RELEASE]
#
# Writes DIR/apt.conf, with which apt downloads ARCH's packages into DIR, with all that they depend
# on. They come from RELEASE, by default the host's. It needs no root and leaves the host's apt
# state alone.
private_apt() {
    local dir=$1 arch=$2 release=${3:-}
    mkdir -p "$dir"/{lists/partial,archives/partial,sources}
    touch "$dir/status"
    cat >"$dir/apt.conf" <<CONF
#clear APT::Architectures;
#clear APT::Update;
APT::Architecture "$arch";
APT::Architectures { "$arch"; };
APT::Sandbox::User "$(id -un)";
Dir::Cache "$dir";
Dir::State "$dir";
Dir::State::status "$dir/status";
Dir::Etc::SourceList "/dev/null";
Dir::Etc::SourceParts "$dir/sources";
CONF
    find /etc/apt/sources.list* -type f \( -name '*.list' -o -name '*.sources' \) \
        -exec cp -t "$dir/sources" {} +
    # Ubuntu keeps its ARM packages in an archive of their own.
    if [[ $arch == arm* ]]; then
        sed -i -E 's#//[a-z0-9.-]*(archive|security)\.([a-z.]+)/ubuntu\b#//ports.\2/ubuntu-ports#' \
            "$dir"/sources/*
    fi
    if [[ $release ]]; then
        local own
        own=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
        # Sources of other vendors may lack the release.
        find "$dir/sources" -type f ! -name sources.list ! -name debian.sources \
            ! -name ubuntu.sources -delete
        sed -i "s/ $own\b/ $release/g" "$dir"/sources/*
    fi
    apt-get -c "$dir/apt.conf" -qq update >&2
}

# unpack_packages DIR ROOT PACKAGE...
#
# Unpacks the packages and all that they depend on into ROOT, with private_apt's DIR.
unpack_packages() {
    local dir=$1 root=$2 deb
    apt-get -c "$dir/apt.conf" -qq install --download-only --no-install-recommends "${@:3}" >&2
    for deb in "$dir"/archives/*.deb; do
        dpkg-deb -x "$deb" "$root"
    done
}
