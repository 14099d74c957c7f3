# Uninstalls what the steps that run again have installed from the checkout. An installer that finds the same version would keep it.
find ~ /tmp "$PWD" -maxdepth 8 -type d \( -name site-packages -prune -print0 -o \( -name node_modules -o -name .git \) -prune \) 2>/dev/null |
	while IFS= read -r -d '' packages; do
		cd "$packages" || continue
		for origin in $(find . -mindepth 2 -maxdepth 2 -name direct_url.json -newermt "@$since" -exec grep -l '"file://' {} +); do
			# A conda package names the folder in which it was built.
			if grep -qsx conda "${origin%/*}/INSTALLER"; then continue; fi
			# tox installs its deps, and Hatch the project, only into a new environment.
			if [[ $packages == */hatch/env/* || $packages == */.tox/* && $(<"$origin") != */.tox/* ]]; then
				grep -q '"editable": *true' "$origin" || rm -rf -- "${packages%/lib/*}"
				continue
			fi
			files=$(cut -d, -f1 "${origin%/*}/RECORD")
			folders=$(sed -n '/^\.\./!s,/[^/]*$,,p' <<<"$files" | sort -ru)
			xargs -d '\n' rm -f -- <<<"$files"
			sed '/^$/d; s,$,/__pycache__,' <<<"$folders" | xargs -r -d '\n' rm -rf -- "${origin%/*}"
			xargs -d '\n' rmdir -p -- <<<"$folders" 2>/dev/null
		done
	done
