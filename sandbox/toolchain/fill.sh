# Installs one toolchain in the shared cache, while others may be. A lock ends with its holder, and
# .complete is written last, so whatever a killed run leaves is replaced by the next.
set -eu
cache=$1 etc=$2 prefix=$3 commands=$4 finish=$5 main=$6 probe=$7
shift 7
umask 022
exec 9>"$cache/.lock"
! flock -n 9 || discard "$cache/.home"
flock -s 9
mkdir -p "$cache/.locks"
exec 8>"$cache/.locks/${prefix##*/}"
flock 8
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
export HOME=$cache/.home/${prefix##*/}
trap '[ -s "$prefix/.complete" ] || failed; discard "$HOME"' EXIT
discard "$prefix"
discard "$HOME"
mkdir -p "$HOME"
# micromamba's folder serves one at a time. Another gets one of its own, which starts with the channel's index.
exec 7>"$cache/.locks/.mamba"
if ! flock -n 7; then
	mkdir -p "$HOME/.mamba/pkgs"
	cp -pR --reflink=auto "$MAMBA_ROOT_PREFIX/pkgs/cache" "$HOME/.mamba/pkgs" 2>/dev/null || true
	export MAMBA_ROOT_PREFIX=$HOME/.mamba
fi
[ ! -d "$etc/home" ] || cp -R --no-preserve=mode "$etc/home/." "$HOME"
[ ! -f "$etc/java/cacerts" ] || MAVEN_OPTS+=" -Djavax.net.ssl.trustStore=$etc/java/cacerts"
cd "$HOME"

# What does not start stays out of the cache.
broken() {
	printf 'sag: it does not start: %s\n' "$1"
	exit 1
}
eval "$commands"
home=$prefix
if [ $# -eq 0 ]; then
	home=$(readlink -e "$prefix/bin/$main") || broken "it has no program $main"
	home=${home%/bin/*}
else
	mkdir "$prefix/path"
	for program; do
		[ ! -e "$prefix/bin/$program" ] || ln -s "../bin/$program" "$prefix/path"
	done
fi
eval "$finish"
tidy
said=$(PATH=$home/bin:$PATH && $probe 2>&1) || broken "$said"
printf '%s\n' installed "$SAG_WORKSPACE" >"$prefix/.used"
echo "$home" >"$prefix/.complete"
