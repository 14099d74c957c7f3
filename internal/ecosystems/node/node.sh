#!/bin/bash
# Brings the hooks back where a script has set NODE_OPTIONS itself.
folder=${0%/bin/*}
# hooksOption
[[ ! $SAG_SESSIONS || $NODE_OPTIONS == *"$hooks"* ]] || export NODE_OPTIONS="$hooks${NODE_OPTIONS:+ $NODE_OPTIONS}"
IFS=: read -ra places <<<"${PATH#*"$folder/bin:"}"
for place in "${places[@]}"; do
	[[ $place != "$folder/bin" && -f $place/node && -x $place/node ]] && exec -a node "$place/node" "$@"
done
echo "node: command not found" >&2
exit 127
