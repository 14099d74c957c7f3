# Gradle daemons hand over their cache's locks through loopback, which workspaces do not share. So
# each open workspace holds a cache of its own, the first that is free, until it closes.
mkdir -p .gradle "$dependencies/.gradle"
[ -L .gradle/caches ] || [ ! -e .gradle/caches ] || exit 0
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
