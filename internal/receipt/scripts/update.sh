# Brings a fork's checkout, the current folder, up to date. Standard input has a line with the length of the names
# to delete, those names, and an archive. Arguments: a script that runs first, since when the steps ran that will run again,
# SAG's folder, the ecosystems' script, and one that runs last. The first and the last have the standard output to themselves.
(eval "$1") </dev/null || exit
set -e -o pipefail
shopt -s nullglob
exec 3>&1 >&2
export since=$2
remove='rm -rf -- "$@" 2>/dev/null || { chmod -R u+rwX -- "$@" 2>/dev/null; rm -rf -- "$@"; }'
read -r length
head -c "$length" | xargs -0 -r sh -c "$remove" sh
# Build tools go by the time of a file, so it must be later than that of their output.
tar -x -m --no-same-owner
cat >/dev/null

# Outside the checkout, what is wholly the work of those steps goes. Hidden folders of the home hold the tools' downloads.
new=("$3")
for name in /tmp/{,.[!.]}* /tmp/runner/{,.[!.]}* ~/* ~/.[!.]* ../{,.[!.]}*; do
	[[ $name == ~/.* && -d $name || $name -ef . || $name -ef $3 ]] ||
		[ -n "$(find "$name" ! -newermt "@$since" -print -quit 2>/dev/null)" ] || new+=("$name")
done
sh -c "$remove" sh "${new[@]}"

set +e +o pipefail
(eval "$4") 3>&-
exec >&3 3>&-
eval "$5"
