# When the script exits, writes each variable that it has exported or changed to $GITHUB_ENV.
declare -A sag_before
for sag_name in $(compgen -e); do sag_before[$sag_name]=${!sag_name}; done
sag_exports() {
	local IFS=$'\n'
	for sag_name in $(compgen -e); do
		case $sag_name in _ | PWD | OLDPWD | SHLVL | sag_*) continue ;; esac
		[[ -v sag_before[$sag_name] && ${sag_before[$sag_name]} == "${!sag_name}" ]] ||
			printf '%s<<SAG_END\n%s\nSAG_END\n' "$sag_name" "${!sag_name}"
	done >>"$GITHUB_ENV"
}
trap '{ set +aeux; } 2>/dev/null; sag_exports' EXIT
