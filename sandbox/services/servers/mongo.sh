from_file MONGO_INITDB_ROOT_USERNAME MONGO_INITDB_ROOT_PASSWORD

PATH=$folder/bin:$PATH

# Scripts call the shell by either name, and expect it to find the server.
link_shell() {
	mkdir -p "$folder/bin"
	printf '#!/bin/bash\nexec %q %q %q "$@"\n' "$client/bin/mongo" "$@" >"$folder/bin/mongo"
	chmod +x "$folder/bin/mongo"
	ln -sf mongo "$folder/bin/mongosh"
}

script() {
	cat >"$folder/script.js"
	mongo --quiet "${MONGO_INITDB_DATABASE:-test}" "$folder/script.js"
}

initialize() {
	[[ ${MONGO_INITDB_ROOT_USERNAME:+set} == "${MONGO_INITDB_ROOT_PASSWORD:+set}" ]] ||
		fail "Set both MONGO_INITDB_ROOT_USERNAME and MONGO_INITDB_ROOT_PASSWORD, or neither."
	[ -n "$MONGO_INITDB_ROOT_USERNAME" ] || has_init_scripts || return 0
	link_shell --host "$sockets/mongodb-$port.sock"
	mongod --dbpath "$data" --port "$port" --nounixsocket --bind_ip "$sockets/mongodb-$port.sock" &
	local server=$!
	await $server mongo --eval 'db.runCommand({ping: 1})'
	[ -z "$MONGO_INITDB_ROOT_USERNAME" ] ||
		mongo admin --eval 'db.createUser({user: _getEnv("MONGO_INITDB_ROOT_USERNAME"), pwd: _getEnv("MONGO_INITDB_ROOT_PASSWORD"), roles: ["root"]})'
	init_scripts js script
	kill $server
	wait $server
}

serve() {
	local options=()
	# It refuses an option that is given twice.
	while (($#)); do
		case $1 in
		--port | --bind_ip | --dbpath | --logpath) shift ;;
		--port=* | --bind_ip* | --dbpath=* | --logpath=* | --smallfiles) ;;
		*) options+=("$1") ;;
		esac
		shift
	done
	[[ -z $MONGO_INITDB_ROOT_USERNAME || " ${options[*]} " == *' --auth '* ]] || options+=(--auth)
	once initialize
	[ -z "$client" ] || link_shell --port "$port"
	exec mongod "${options[@]}" --dbpath "$data" --port "$port" --bind_ip 127.0.0.1 --nounixsocket
}

# {ping: 1, $db: "admin"} as an OP_MSG, which {ok: 1.0} answers.
ready() {
	answers '\x33\0\0\0\1\0\0\0\0\0\0\0\xdd\7\0\0\0\0\0\0\0\x1e\0\0\0\x10ping\0\1\0\0\0\2$db\0\6\0\0\0admin\0\0' '\x01ok\x00{7}\xf0\x3f'
}
