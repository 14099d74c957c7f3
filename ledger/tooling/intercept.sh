#!/bin/bash
# Runs the program of this name that comes next on PATH, and leaves a session with its exit status.
folder=${0%/bin/*} program=${0##*/} given=("$@")
IFS=: read -ra places <<<"${PATH#*"$folder/bin:"}"
for place in "${places[@]}"; do
	real=$place/$program
	[[ $place != "$folder/bin" && -f $real && -x $real ]] && break
	real=
done
if [[ ! $real ]]; then
	echo "$program: command not found" >&2
	exit 127
fi
pass() { exec "$real" "${given[@]}"; }
[[ $SAG_SESSIONS ]] || pass
report=$SAG_SESSIONS/${EPOCHREALTIME/,/.}-$$.@RUNNER@.xml
@PREPARE@
SAG_SESSIONS= "$real" "$@"
status=$?
printf '{"event":"exit","exit":%d}\n' "$status" >"${report%.xml}.jsonl"
exit "$status"
