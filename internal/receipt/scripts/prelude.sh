# Prepares SAG's folder and then becomes the command.
# Arguments: folder, directory, bash's options, script, programs to look up; then pairs of a
# helper's name and text; then "--" and folders to remove.
folder=$1 directory=$2 options=$3 script=$4 programs=$5 path=$PATH
shift 5
PATH=/usr/bin:/bin

# Nothing that an earlier command left in the folder survives.
if [ -e "$folder" ] || [ -L "$folder" ]; then
	rm -rf -- "$folder" 2>/dev/null || { chmod -R u+rwX -- "$folder" && rm -rf -- "$folder"; } || exit 125
fi
mkdir -p -- "$folder"/{bin,lib/node_modules,run/sessions} "$RUNNER_TEMP" || exit 125
while [ "$1" != -- ]; do
	printf %s "$2" >"$folder/$1" || exit 125
	shift 2
done
chmod +x -- "$folder"/bin/* || exit 125
[ $# = 1 ] || rm -rf "$@"

PATH=$path
for program in $programs; do
	printf '%s=' "$program"
	type -P "$program" || echo
done >"$folder/run/programs"
. "$folder/hooks"
export PATH=$folder/bin:$PATH
cd -- "$directory" || exit
for file in env path output summary calls started; do : >"$folder/run/$file"; done
# Linux ignores this limit. Every descendant inherits it, so it marks what the command leaves running.
ulimit -S -m 4398046511
exec /bin/bash --norc $options -c "$script" bash
