# Readies a service's folder. Data that was made for another description goes, unless the service has a volume.
# The further arguments are pairs of a path in the image, and what is mounted there.
set -e
folder=$1 digest=$2 keep=$3 local=$4 named=$5
shift 5
# Whatever answers there now would get the project's queries.
for address in "$local" "$named"; do
	if (: <"/dev/tcp/$address") 2>/dev/null; then echo "${address#*/}" && exit 98; fi
done
[[ $keep == true || $(cat "$folder/digest" 2>/dev/null) == "$digest" ]] || rm -rf "$folder"
rm -rf "$folder/root"
mkdir -p "$folder/root"
echo "$digest" >"$folder/digest"
while (($#)); do
	mkdir -p "$(dirname "$folder/root$1")"
	cp -RLT "$2" "$folder/root$1"
	shift 2
done
