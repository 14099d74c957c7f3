# Functions that prepare a workspace's home. Activate appends the calls. Each may run again.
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
	mkdir -p .sag
	[ -s .sag/id ] || echo "$$-$RANDOM$RANDOM-$(date +%s%N)" >.sag/id
	me=$(<.sag/id)
}

# claim takes the dependency cache over from the workspace that had it last. Its argument prints the
# paths of what was built there and not downloaded. Those are set aside for the last three workspaces,
# and come back if one of them claims the cache again.
claim() (
	cd "$dependencies"
	last=earlier
	[ ! -s .owner ] || last=$(tr -cd 0-9- <.owner)
	[ "$last" != "$me" ] || exit 0
	outputs=$(set +e; eval "$1" 2>/dev/null | sort -u)
	while IFS= read -r output; do
		[ -e "$output" ] || continue
		aside=.outputs/$last/$output
		mkdir -p "${aside%/*}" && mv -T "$output" "$aside" || rm -rf "$output"
	done <<<"$outputs"
	[ ! -d ".outputs/$me" ] || cp -alf ".outputs/$me/." .
	echo "$me" >.owner
	[ ! -d .outputs ] || { cd .outputs && rm -rf "./$me" && ls -t | tail -n +4 | xargs -r rm -rf --; }
)

# Gradle daemons hand over their cache's locks through loopback, which workspaces do not share. So
# each open workspace holds a cache of its own, the first that is free, until it closes.
claim_gradle() {
	local slot
	mkdir -p .gradle "$dependencies/.gradle"
	[ -L .gradle/caches ] || [ ! -e .gradle/caches ] || return 0
	for slot in $(readlink .gradle/caches) "$dependencies"/.gradle/caches-{1..64}; do
		exec 9>>"$slot.lock"
		if flock -n 9; then
			sleep infinity </dev/null >/dev/null 2>&1 &
			# Another workspace's task outputs would let tests pass without running.
			[ "$(<"$slot.lock")" = "$me" ] || rm -rf "$slot"/build-cache-*
			echo "$me" >"$slot.lock"
		fi
		exec 9>&-
		[ "$(<"$slot.lock")" != "$me" ] || break
	done
	mkdir -p "$slot"
	ln -sfn "$slot" .gradle/caches
}

# expire_go_tests is `go clean -testcache`, once a workspace.
expire_go_tests() {
	[ -e .sag/go ] && return
	date +%s%N >.cache/go-build/testexpire.txt
	put .sag/go ""
}

# own_python gives the workspace a Python that it can install into. It is no venv, so --user,
# --system and tools that make venvs behave as on a CI runner: Python takes the folder above its
# program for its prefix, and finds the shared library there through links.
own_python() {
	local shared=$1 own=$2 libs lib version name
	[ ! -e "$own/.complete" ] || return 0
	libs=("$shared"/lib/python+([0-9]).+([0-9])/os.py)
	lib=$(readlink -e "${libs[0]%/*}")
	version=${lib##*/python}
	rm -rf "$own"
	mkdir -p "$own"/{bin,"lib/python$version/site-packages"}
	cp --reflink=auto "$shared/bin/python$version" "$own/bin" &
	local seeds=("$lib"/site-packages/pip*)
	case $version in 2.* | 3.? | 3.1[01]) seeds=("$lib"/site-packages/*) ;; esac
	cp -R --preserve=timestamps --reflink=auto "${seeds[@]}" "$own/lib/python$version/site-packages"
	wait $!
	ln -s "$shared"/lib/!(python*) "$own/lib"
	ln -s "$lib"/!(site-packages) "$own/lib/python$version"
	for name in "$shared"/include/python*; do
		mkdir -p "$own/include/${name##*/}"
		ln -s "$name"/* "$own/include/${name##*/}"
	done
	ln -s "$shared"/bin/python*-config "$own/bin"
	for name in "" "${version%.*}"; do
		ln -s "python$version" "$own/bin/python$name"
	done
	for name in "" "${version%.*}" "$version"; do
		printf '#!%s\nimport sys\nfrom pip._internal.cli.main import main\nsys.exit(main())\n' "$own/bin/python$version" >"$own/bin/pip$name"
	done
	chmod +x "$own"/bin/pip*
	: >"$own/.complete"
}

# own_corepack puts corepack where `corepack enable` can write beside it.
own_corepack() {
	mkdir -p "$2/bin" "$2/lib"
	[ ! -e "$1/bin/corepack" ] || ln -sf "$1/bin/corepack" "$2/bin"
}

# report prints what Activate cannot know from outside.
report() {
	printf '%s\n' "$PATH" "$HOSTTYPE" "$(command -v gcc || true)"
}
