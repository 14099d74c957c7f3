#!/bin/bash
# sag-keep ROOT: copies the reports that were written below a folder since the last copy, before anything can replace them.
PATH=/usr/bin:/bin
run=${0%/bin/*}/run
kept=$run/kept/$$ since=$run/started
[ ! -e "$run/copied" ] || since=$run/copied
mkdir -p "$kept" && : >"$kept.began" && cd "$1" &&
	find . \( -name .git -o -name node_modules \) -prune -o -type f \( -name 'TEST-*.xml' -o -name '__TEST-*.xml' \) -newer "$since" \
		-exec cp -p --parents -t "$kept" {} + &&
	mv "$kept.began" "$run/copied"
