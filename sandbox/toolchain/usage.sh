# Prints a line for each folder of the cache, the last used first: its bytes, its name, the time of
# its last use, the length of its file .used, and the distinct lines of that. A file that several
# have counts for the first, so each one's size is what freeing it gains once those after it are gone.
# What is no toolchain comes last, without a time.
cd "$1" || exit
shopt -s nullglob
declare -A facts
for folder in */; do
	folder=${folder%/}
	note=$folder/.used
	[ -f "$note" ] || note=$folder
	facts[$folder]="$(stat -c '%.9Y %s' -- "$note") $(sort -u -- "$folder/.used" 2>/dev/null | tr '\n' ' ')"
done
mapfile -t folders < <(for folder in "${!facts[@]}"; do echo "${facts[$folder]%% *} $folder"; done | sort -rn | cut -d' ' -f2-)
du -sB1 -- "${folders[@]}" .[!.]*/ .lock 2>/dev/null | while read -r size folder; do
	echo "$size $folder ${facts[$folder]:-}"
done
