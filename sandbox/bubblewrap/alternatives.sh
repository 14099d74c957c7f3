# alternatives LAYER makes in layers/LAYER the links that the packages just unpacked would get from
# update-alternatives, such as cc and libblas.so.3. Scripts compute those, so each that names the
# program is run, where it can change nothing else and with a stand-in that takes notes.
shopt -s nullglob
update-alternatives() {
	local priority=0
	while (($#)); do
		case $1 in
		--install) priority=$5 && echo "$priority $2 $4" ;;
		--slave) echo "$priority $2 $4" ;;
		esac
		shift
	done >>/tmp/links
}
export -f update-alternatives
: >/tmp/links
for script in scripts/*; do
	grep -q update-alternatives "$script" || continue
	name=${script##*/}
	# What else it does fails here, which must not end it.
	sed -E 's/^\s*set -[a-z]*e.*/:/; s/^\s*\. .*confmodule.*/:/' "$script" >/tmp/postinst
	(cd / && DPKG_MAINTSCRIPT_NAME=postinst DPKG_MAINTSCRIPT_PACKAGE=${name%%_*} timeout 20 bash /tmp/postinst configure) &>/dev/null
done

set -e
rm -rf draft scripts
# A link that works already stays. Of the others, the highest priority wins.
sort -srn /tmp/links | while read -r _ link program; do
	link=$(realpath -m "${link%/*}")/${link##*/}
	if [[ $link == /usr/* && $link != /usr/share/man/* && ! -e $link && ! -L draft$link && -e $program ]]; then
		mkdir -p "draft${link%/*}"
		ln -s "$program" "draft$link"
	fi
done
[ ! -d draft ] || { : >draft/unpacked && mv draft "layers/$1"; }
