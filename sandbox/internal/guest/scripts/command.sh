# Runs one command, "$@", and stays root, out of its reach. The command's environment comes in
# SAG_ENV_0, SAG_ENV_1 and so on, so that none of it acts on a program that runs as root.
args=()
add() { printf -v value %b "$1" && args+=("$value"); }
for ((i = 0; i < SAG_ENV_COUNT; i++)); do
	name=SAG_ENV_$i
	add "${!name}"
done
for arg; do add "$arg"; done
# The user could not open /dev/stdout otherwise.
chown "$SAG_UID" /proc/$$/fd/[012] 2>/dev/null
[ -z "$SAG_ROWS" ] || stty rows "$SAG_ROWS" cols "$SAG_COLUMNS"
exec 4>&2
[ -z "$SAG_MERGE" ] || exec 2>&1
exec 3>&2 2>/dev/null
trap : INT QUIT
# An engine may start with 1,024 open files, where CI machines have 65,536.
ulimit -Sn 65536 || ulimit -Sn hard

# Marking comes before the check, so a session that ends either finds the process or is missed by it.
join() { ulimit -x "$1" && [ -e "/opt/sag/run/${SAG_MARK:0:12}" ]; }
(
	join "$SAG_MARK" || exit 137
	exec env -i /usr/bin/setpriv --reuid "$SAG_UID" --regid "$SAG_UID" --clear-groups --no-new-privs /usr/bin/env -- "${args[@]}" 2>&3 3>&- 4>&-
)
status=$?
[ -n "$SAG_LINGER" ] || sweep "$SAG_MARK"
[ -n "$SAG_TRAILER" ] || exit $status

# A trailer says where the command's own output ends, since what lingers may hold it open. When this
# process exits, the engine closes that output and drops what a slow reader has left. So it stays
# until the host, which has then seen the trailer, kills it.
trail() { printf '\377%s%03d' "$SAG_TRAILER" $status; }
if [ -n "$SAG_CUE" ]; then
	(join "$SAG_CUE" && trail >&4 && exec sleep infinity)
elif [ -z "$SAG_ROWS" ]; then # a terminal is one stream
	trail >&4
fi
join "$SAG_MARK" || exit $status
trail
exec sleep infinity
