# Functions for those who hold the cache's lock.
discard() { [ ! -e "$1" ] || { chmod -R u+w "$1" && rm -rf "$1"; }; }

# tidy frees what micromamba keeps and no toolchain needs: each package's archive, and the unpacked
# packages to which none has a hard link. How deep they lie depends on its version and the channel.
tidy() {
	local package
	[ -d "$MAMBA_ROOT_PREFIX/pkgs" ] || return 0
	find "$MAMBA_ROOT_PREFIX/pkgs" -path '*/info/repodata_record.json' | sort | while read -r package; do
		package=${package%/info/*}
		rm -f "$package.conda" "$package.tar.bz2"
		[ -n "$(find "$package" -type f -links +1 -print -quit)" ] || discard "$package"
	done
}
