# Functions that prepare a workspace's home. Activate appends the calls, and the toolchains' own scripts, which
# may use put, put_line, $dependencies and $me, the workspace's identity. Each may run again.
set -eu
shopt -s nullglob extglob
etc=$1 dependencies=$2
cd "$HOME"

# settings copies the host's proxy and mirror files, again only when they have changed: a step may
# have edited the copies.
settings() {
	[ -d "$etc/home" ] || return 0
	local sum
	sum=$(find "$etc/home" -type f -exec cksum {} + | sort)
	[ -f .sag/settings ] && [ "$(<.sag/settings)" = "$sum" ] && return
	cp -R --no-preserve=mode --remove-destination "$etc/home/." .
	mkdir -p .sag
	echo "$sum" >.sag/settings
}

# share makes each folder of the home a link to the repository's dependency cache.
share() {
	local name missing=() parents=()
	for name; do
		[ -e "$name" ] || missing+=("$name") parents+=("${name%/*}")
	done
	[ ${#missing[@]} -gt 0 ] || return 0
	mkdir -p "${parents[@]}" "${missing[@]/#/$dependencies/}"
	for name in "${missing[@]}"; do
		ln -sfn "$dependencies/$name" "$name"
	done
}

put() {
	mkdir -p "${1%/*}"
	printf %s "$2" >"$1"
}

# put_line replaces the lines of a file that start with a key.
put_line() {
	local kept=
	[ ! -f "$1" ] || kept=$(grep -v "^$2" "$1" || true)
	put "$1" "${kept:+$kept$'\n'}$3"$'\n'
}

identify() {
	[ -d .sag ] || mkdir .sag
	[ -s .sag/id ] || echo "$$-$RANDOM$RANDOM-${EPOCHREALTIME//[^0-9]/}" >.sag/id
	me=$(<.sag/id)
}

has_any() {
	local name
	for name; do [ ! -e "$name" ] || return 0; done
	return 1
}

# claim takes the dependency cache over from the workspace that had it last. Its arguments print the
# paths of what was built there and not downloaded. Those are set aside for the last three workspaces,
# and come back if one of them claims the cache again.
claim() (
	cd "$dependencies"
	last=earlier
	[ ! -s .owner ] || last=$(tr -cd 0-9- <.owner)
	[ "$last" != "$me" ] || exit 0
	outputs=$(set +e; for script; do eval "$script"; done 2>/dev/null | sort -u)
	while IFS= read -r output; do
		[ -e "$output" ] || continue
		aside=.outputs/$last/$output
		mkdir -p "${aside%/*}" && mv -T "$output" "$aside" || rm -rf "$output"
	done <<<"$outputs"
	[ ! -d ".outputs/$me" ] || cp -alf ".outputs/$me/." .
	echo "$me" >.owner
	[ ! -d .outputs ] || { cd .outputs && rm -rf "./$me" && ls -t | tail -n +4 | xargs -r rm -rf --; }
)
