# What the servers' scripts share. Each follows its official image's entrypoint. They are given $folder,
# which is the service's own, $home, where the server is installed, $port, and the server's arguments.
set -eo pipefail
shopt -s nullglob
data=$folder/data root=$folder/root
cd "$folder"

fail() {
	echo "$*" >&2
	exit 1
}

# from_file NAME... sets each variable from the file that NAME_FILE names.
from_file() {
	local name file
	for name; do
		file=${name}_FILE
		[ -z "${!file}" ] || export "$name=$(<"${!file}")"
	done
}

# once FUNCTION fills the data folder, unless that was done to its end before.
once() {
	if [ ! -e "$folder/initialized" ]; then
		rm -rf "$data"
		mkdir -m 700 "$data"
		"$@"
		: >"$folder/initialized"
	fi
	chmod 700 "$data"
}

# init_scripts SUFFIX COMMAND... runs the scripts of /docker-entrypoint-initdb.d, in the order of their names.
init_scripts() {
	local file suffix=$1
	local -a run=("${@:2}")
	for file in "$root"/docker-entrypoint-initdb.d/*; do
		echo "running ${file#"$root"}"
		case $file in
		*.sh) if [ -x "$file" ]; then "$file"; else . "$file"; fi ;;
		*."$suffix") "${run[@]}" <"$file" ;;
		*."$suffix".gz) gzip -dc "$file" | "${run[@]}" ;;
		*."$suffix".xz) xz -dc "$file" | "${run[@]}" ;;
		*."$suffix".zst) zstd -dc "$file" | "${run[@]}" ;;
		esac
	done
}

has_init_scripts() { compgen -G "$root/docker-entrypoint-initdb.d/*" >/dev/null; }

# await PID COMMAND... waits until a server that runs for the initialization answers.
await() {
	until "${@:2}" &>/dev/null; do
		kill -0 "$1" 2>/dev/null || fail "the server ended during its initialization"
		sleep 0.05
	done
}

# answers FORMAT PATTERN sends bytes to the server, and looks for a pattern of Perl's in its answer.
answers() {
	exec 3<>"/dev/tcp/127.0.0.1/$port"
	printf "$1" >&3
	perl -e 'alarm 5; while (sysread STDIN, $got, 65536, length $got) { exit 0 if $got =~ /$ARGV[0]/s } exit 1' "$2" <&3
}
