cluster=$(((port + 20000) % 64000 + 1024))
export HOME=$data RABBITMQ_NODENAME=rabbit@localhost RABBITMQ_MNESIA_BASE=$data/mnesia RABBITMQ_LOG_BASE=$data/log RABBITMQ_LOGS=- \
	RABBITMQ_CONFIG_FILE=$folder/rabbitmq.conf RABBITMQ_ENABLED_PLUGINS_FILE=$folder/enabled_plugins \
	RABBITMQ_DIST_PORT=$cluster ERL_EPMD_PORT=$((cluster + 1)) ERL_EPMD_ADDRESS=127.0.0.1 \
	RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS="-start_epmd false +sbwt none +sbwtdcpu none +sbwtdio none $RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS"
unset RABBITMQ_NODE_PORT RABBITMQ_NODE_IP_ADDRESS

serve() {
	once true
	printf '%s\n' "listeners.tcp.1 = 127.0.0.1:$port" 'distribution.listener.interface = 127.0.0.1' ${management:+'management.tcp.ip = 127.0.0.1'} >"$RABBITMQ_CONFIG_FILE"
	echo "[${management:+rabbitmq_management}]." >"$RABBITMQ_ENABLED_PLUGINS_FILE"
	# Erlang would start its port mapper as a daemon, which outlives the server.
	(trap '' TERM && exec epmd) &
	exec "$home/lib/rabbitmq/sbin/rabbitmq-server"
}

# AMQP's greeting, which Connection.Start answers.
ready() { answers 'AMQP\0\0\x09\1' '^\x01\0\0.{4}\0\x0a\0\x0a'; }
