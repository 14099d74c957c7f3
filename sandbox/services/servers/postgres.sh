from_file POSTGRES_PASSWORD POSTGRES_USER POSTGRES_DB POSTGRES_INITDB_ARGS
export POSTGRES_USER=${POSTGRES_USER:-postgres}
export POSTGRES_DB=${POSTGRES_DB:-$POSTGRES_USER} PGDATA=$data PGHOST=$sockets PGPORT=$port LOCPATH=$home/locale
export PGUSER=${PGUSER:-$POSTGRES_USER}
[ ! -d "$LOCPATH/en_US.utf8" ] || export LANG=en_US.utf8
unset PGHOSTADDR POSTGRES_INITDB_WALDIR

sql() { psql -X -v ON_ERROR_STOP=1 --username "$POSTGRES_USER" --no-password "$@"; }

initialize() {
	[[ $POSTGRES_PASSWORD || $POSTGRES_HOST_AUTH_METHOD == trust ]] ||
		fail "The database has no superuser password: set POSTGRES_PASSWORD, or POSTGRES_HOST_AUTH_METHOD=trust."
	eval 'initdb --nosync --auth=trust --username="$POSTGRES_USER" ${POSTGRES_PASSWORD:+--pwfile=<(printf "%s\n" "$POSTGRES_PASSWORD")} '"$POSTGRES_INITDB_ARGS"
	# md5 accepts SCRAM too. Clients come from loopback here, and must not be trusted for that.
	printf '%s\n' 'local all all trust' 'local replication all trust' "host "{all,replication}" all all ${POSTGRES_HOST_AUTH_METHOD:-md5}" >"$data/pg_hba.conf"
	[[ $POSTGRES_DB != postgres || $extension == postgis ]] || has_init_scripts || return 0
	postgres "$@" -k "$sockets" -p "$port" -c listen_addresses= -c fsync=off &
	local server=$!
	await $server sql -d postgres -c 'select 1'
	[ "$POSTGRES_DB" = postgres ] || sql -d postgres -v name="$POSTGRES_DB" <<<'CREATE DATABASE :"name"'
	[ "$extension" != postgis ] || sql -d "$POSTGRES_DB" -c 'CREATE EXTENSION postgis'
	init_scripts sql sql -d "$POSTGRES_DB"
	kill -INT $server
	wait $server
}

serve() {
	once initialize "$@"
	rm -f "$data/postmaster.pid" "$sockets"/.s.PGSQL.*
	postgres "$@" -k "$sockets" -p "$port" -c listen_addresses=127.0.0.1 &
	local server=$!
	# SIGTERM alone would wait for every client to leave.
	trap "kill -INT $server" TERM
	wait $server || wait $server
}

ready() { sql -d postgres -c 'select 1'; }
