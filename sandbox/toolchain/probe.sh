# Finds a complete installation and runs it. Prints its prefix, its home, the refusals that led to
# it, and what it says. Exits 3 if there is none, and 4 if it runs on another toolchain and none runs it.
cache=$1 folder=$2 near=$3 host=$4 host_env=$5 probe=$6

find_complete() {
	for prefix in "$cache/$1" "$cache/$1"+*; do
		[ -s "$prefix/.complete" ] || continue
		# The use is noted before a second look, so that free.sh either sees it or is seen to have begun.
		{ echo "$SAG_WORKSPACE" >>"$prefix/.used"; } 2>/dev/null
		[ -s "$prefix/.complete" ] && read -r home <"$prefix/.complete" && return
	done
	return 1
}

refusals=
if ! find_complete "$folder"; then
	# A refusal holds for a month: the version may have been published since.
	note=$cache/$folder.refused
	[ "$near" = true ] && [ -f "$note" ] && [ -n "$(find "$note" -mtime -30)" ] || exit 3
	{ read -r other && read -r refusals; } <"$note" && find_complete "$other" || exit 3
fi
printf '%s\n' "$prefix" "$home" "$refusals"
PATH=$home/bin:$PATH
[ -n "$host" ] || exec $probe 2>&1

status=4
for complete in "$cache/$host"-*/.complete; do
	[ -s "$complete" ] && read -r host_home <"$complete" || continue
	said=$(env PATH="$PATH:$host_home/bin" ${host_env//'$home'/$host_home} $probe 2>&1) && status=0 && break
done
printf '%s\n' "$said"
exit $status
