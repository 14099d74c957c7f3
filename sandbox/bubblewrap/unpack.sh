# unpack LAYER NAME... downloads the Debian packages that the host lacks, and unpacks those that
# no earlier layer has into layers/LAYER. Their postinst scripts go to scripts/.
set -e
shopt -s nullglob
layer=$1
shift
rm -rf draft scripts
mkdir -p lists/partial archives/partial layers draft/usr scripts /etc/apt/apt.conf.d
places=(-o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD" -o Debug::NoLocking=1 -o Acquire::Languages=none)
download() { "${apt[@]}" "${places[@]}" install --download-only --no-install-recommends "$@"; }
# One source that does not answer need not matter.
"${apt[@]}" "${places[@]}" update || true

# A package may only recommend what it is useless without, as gcc does the C library's headers. What
# those recommend in turn is seldom wanted, and large. Of several choices the first is taken.
mapfile -t recommended < <(apt-cache "${places[@]}" show --no-all-versions -- "$@" 2>/dev/null |
	sed -n 's/^Recommends://p' | tr , '\n' | awk '$1 !~ /-doc$/ {print $1}' |
	xargs -r apt-cache "${places[@]}" show --no-all-versions -- 2>/dev/null | sed -n 's/^Package: //p')
if ! download --no-upgrade --no-remove --simulate -- "$@" "${recommended[@]}" &>/dev/null; then
	recommended=()
fi
download -- "$@"
((${#recommended[@]} == 0)) || download --no-upgrade -- "$@" "${recommended[@]}"

touch draft/unpacked
for deb in archives/*.deb; do
	if ! grep -qxF "$deb" layers/*/unpacked /dev/null; then
		dpkg-deb -x "$deb" draft
		dpkg-deb --info "$deb" postinst >"scripts/${deb##*/}" 2>/dev/null || true
		echo "$deb" >>draft/unpacked
	fi
	rm "$deb"
done
[ -s draft/unpacked ] || exit 0
for dir in bin sbin lib lib32 lib64; do
	if [ -d "draft/$dir" ] && [ ! -L "draft/$dir" ]; then
		mkdir -p "draft/usr/$dir"
		cp -alf "draft/$dir/." "draft/usr/$dir"
	fi
done
mv draft "layers/$layer"
