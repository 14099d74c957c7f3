#!/bin/bash
# sag-watch NUMBER KEEP COMMAND...: runs a runner and logs its own exit status. Unless KEEP is
# "-", the reports that it wrote below that folder are copied before anything can replace them.
folder=${0%/bin/*} number=$1 keep=$2
shift 2
. "$folder/hooks"
echo "$number" >>"$folder/run/calls"
"$@"
status=$?
echo "$number $status" >>"$folder/run/calls"
[ "$keep" = - ] || "$folder/bin/sag-keep" "$keep" 2>/dev/null
exit $status
