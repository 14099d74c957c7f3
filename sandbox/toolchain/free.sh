# free CACHE FOLDER LENGTH deletes a toolchain, unless its file .used has grown past LENGTH or
# something is being installed. Then it exits 3.
set -eu
exec 9>"$1/.lock"
flock -n 9 || exit 3
cd "$1"
folder=$2
# A probe notes its use and then looks for .complete, so from here on none can come unnoticed.
[ ! -e "$folder/.complete" ] || mv -- "$folder/.complete" "$folder/.freeing"
if [ -e "$folder/.used" ] && [ "$(stat -c %s -- "$folder/.used")" != "$3" ]; then
	[ ! -e "$folder/.freeing" ] || mv -- "$folder/.freeing" "$folder/.complete"
	exit 3
fi
# Probes must not write into it while it goes.
discard .trash
mv -- "$folder" .trash
discard .trash
discard .locks
discard .home
tidy
