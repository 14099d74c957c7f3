redis-cli() { command redis-cli -p "$port" "$@"; }
valkey-cli() { redis-cli "$@"; }

serve() {
	once true
	exec redis-server "$@" $VALKEY_EXTRA_FLAGS --port "$port" --bind 127.0.0.1 --dir "$data" --daemonize no --logfile '' --pidfile "$folder/pid"
}

# A server that wants a password says so, and has answered.
ready() { answers 'PING\r\n' '^(?:\+PONG|-NOAUTH)'; }
