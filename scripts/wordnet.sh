#!/usr/bin/env bash
# Put WordNet into the NLTK data folder DIR, without root. Does nothing if it is there already.
set -euo pipefail
umask 022 # NLTK refuses data that others can write to

if [ $# -ne 1 ]; then
    echo "usage: $0 DIR    (for example .venv/nltk_data)" >&2
    exit 2
fi
if [ -f "$1/corpora/wordnet/lexnames" ] || [ -f "$1/corpora/wordnet.zip" ]; then
    exit 0
fi

mkdir -p "$1/corpora"
target=$(cd "$1" && pwd)
# On the same file system, so that WordNet appears whole or not at all.
work=$(mktemp -d "$target/.partial.XXXXXX")
trap 'rm -rf "$work"' EXIT

# `set -e` is off inside a function that is being tested, hence the chains of &&.
fetch_packages() {
    local packages=(wordnet-base wordnet-sense-index)
    local own_lists=(-o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/cache")
    apt-get -qq download "${packages[@]}" && return
    # The system's package lists are missing or stale, and only root may refresh those.
    mkdir -p lists/partial cache &&
        apt-get -qq "${own_lists[@]}" update &&
        apt-get -qq "${own_lists[@]}" download "${packages[@]}"
}

# NLTK needs a `lexnames` file, which Debian ships only as a table in a manual page.
lexnames() {
    gzip -dc usr/share/man/man5/lexnames.5WN.gz | awk '
        BEGIN { category["noun"] = 1; category["verb"] = 2; category["adj"] = 3; category["adv"] = 4 }
        /^[0-9][0-9]\t/ { split($2, name, "."); print $1 "\t" $2 "\t" category[name[1]]; rows++ }
        END { exit rows != 45 }'
}

from_debian() (
    command -v apt-get && command -v dpkg && cd "$work" && fetch_packages &&
        dpkg -x wordnet-base_*.deb . && dpkg -x wordnet-sense-index_*.deb . &&
        lexnames >usr/share/wordnet/lexnames &&
        rm -rf "$target/corpora/wordnet" && mv usr/share/wordnet "$target/corpora/wordnet"
)

from_nltk() {
    local python="$target/../bin/python" # the virtual environment's, if DIR is in one
    [ -x "$python" ] || python=python3
    "$python" -m nltk.downloader --quiet --exit-on-error --dir "$target" \
        wordnet averaged_perceptron_tagger_eng </dev/null
    [ -f "$target/corpora/wordnet.zip" ] # the downloader can exit with 0 after failing
}

if from_debian >"$work/log" 2>&1 || from_nltk >>"$work/log" 2>&1; then
    echo "WordNet is in $target"
else
    cat "$work/log" >&2
    echo "Could not get WordNet from apt or from NLTK's server; check the connection." >&2
    exit 1
fi
