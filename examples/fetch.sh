# What the download scripts share. Set `folder` and `source`, read this file, and call fetch.
# A file appears only once it is whole, and one that is already right is not fetched again.

has_checksum() {
    [ -f "$1" ] && [ "$(sha256sum <"$1")" = "$2  -" ]
}

die() {
    echo "$0: $1" >&2
    exit 1
}

fetch() {
    name=$1
    checksum=$2
    if has_checksum "$folder/$name" "$checksum"; then
        return
    fi
    echo "Fetching $source/$name"
    curl --fail --location --silent --show-error --output "$partial" "$source/$name" ||
        die "cannot fetch $source/$name"
    has_checksum "$partial" "$checksum" || die "$source/$name does not have the expected SHA-256"
    mv -- "$partial" "$folder/$name"
}

mkdir -p -- "$folder"
partial=$folder/.partial-$$
trap 'rm -f -- "$partial"' EXIT
trap 'exit 1' HUP INT TERM
