# overlay LAYERS COUNT TARGET MOUNT... mounts at TARGET the host's /usr with the layers 1 to COUNT
# over it. MOUNT names each mount below /usr.
set -e
shopt -s nullglob dotglob
cd "$1"
count=$2 target=$3 mounts=("${@:4}")

has_mounts() {
	local mount
	for mount in "${mounts[@]}"; do [[ $mount != "/usr$1/"* ]] || return 0; done
	return 1
}

# lay mounts one path below /usr. An overlay hides the mounts below its layers, and so is refused to
# an ordinary user. A folder that has some is put together from its entries.
lay() {
	local n source sources=() lower= entry
	local -A laid=()
	for ((n = count; n >= 0; n--)); do
		source=$n/usr$1
		((n)) || source=/usr$1
		if [ -d "$source" ] && [ ! -L "$source" ]; then
			sources+=("$source") lower+=:$source
		elif [ -z "$lower" ] && [ -L "$source" ]; then
			cp -PT "$source" "$target$1"
			return
		elif [ -z "$lower" ] && [ -e "$source" ]; then
			: >>"$target$1"
			mount -n --bind "$source" "$target$1"
			return
		fi
	done
	mkdir -p "$target$1"
	if ((${#sources[@]} == 1)); then
		mount -n --rbind "${sources[0]}" "$target$1"
	elif ! has_mounts "$1"; then
		mount -n -t overlay -o "ro,nosuid,nodev,lowerdir=${lower#:}" sag "$target$1"
	else
		for source in "${sources[@]}"; do
			for entry in "$source"/*; do
				entry=/${entry##*/}
				[ -n "${laid[$entry]}" ] || lay "$1$entry"
				laid[$entry]=1
			done
		done
	fi
}
lay ""
