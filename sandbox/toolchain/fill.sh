# Installs one toolchain in the shared cache. The lock ends with its holder, and .complete is
# written last, so whatever a killed run leaves is replaced by the next.
set -eu
cache=$1 etc=$2 prefix=$3 commands=$4 finish=$5 main=$6
shift 6
umask 022
exec 9>"$cache/.lock"
flock 9
[ ! -s "$prefix/.complete" ] || exit 0

# An installer may word a full disk in any way, and may have deleted what it was writing. So a
# failure with little room left is put down to the disk. Some file systems count no inodes.
failed() {
	if stat -f -c '%a %S %d %c' "$cache" | { read -r blocks size inodes all && ((blocks * size < 500000000 || all && inodes < 10000)); }; then
		echo "sag: the toolchain cache has little room left"
		discard "$MAMBA_ROOT_PREFIX/pkgs"
	fi
	discard "$prefix"
}
export HOME=$cache/.home
trap '[ -s "$prefix/.complete" ] || failed; discard "$HOME"' EXIT
discard "$prefix"
discard "$HOME"
mkdir "$HOME"
[ ! -d "$etc/home" ] || cp -R --no-preserve=mode "$etc/home/." "$HOME"
[ ! -f "$etc/java/cacerts" ] || MAVEN_OPTS+=" -Djavax.net.ssl.trustStore=$etc/java/cacerts"
cd "$HOME"

eval "$commands"
home=$prefix
if [ $# -eq 0 ]; then
	home=$(readlink -e "$prefix/bin/$main")
	home=${home%/bin/*}
else
	mkdir "$prefix/path"
	for program; do
		[ ! -e "$prefix/bin/$program" ] || ln -s "../bin/$program" "$prefix/path"
	done
fi
eval "$finish"
tidy
printf '%s\n' installed "$SAG_WORKSPACE" >"$prefix/.used"
echo "$home" >"$prefix/.complete"
