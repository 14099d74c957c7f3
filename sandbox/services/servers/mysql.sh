for name in ROOT_PASSWORD DATABASE USER PASSWORD RANDOM_ROOT_PASSWORD INITDB_SKIP_TZINFO; do
	from_file "MYSQL_$name" "MARIADB_$name"
	other=MARIADB_$name
	[ -z "${!other}" ] || export "MYSQL_$name=${!other}"
done
export MYSQL_UNIX_PORT=$sockets/mysql.sock
unset MYSQL_HOST MYSQL_TCP_PORT MYSQL_PWD

# A stand-in starts without the options that it does not know.
configure() {
	options=(--defaults-file="$folder/my.cnf" "${@/#--/--loose-}" --datadir="$data" --socket="$MYSQL_UNIX_PORT" --pid-file="$folder/pid"
		--port="$port" --bind-address=127.0.0.1 --loose-mysqlx=OFF)
	{
		printf '%s\n' '[mysqld]' skip-name-resolve host-cache-size=0 secure-file-priv=NULL
		[ -z "$legacy" ] || echo loose-default-authentication-plugin=mysql_native_password
		[ "$legacy" != mariadb ] || echo sql-mode=STRICT_TRANS_TABLES,ERROR_FOR_DIVISION_BY_ZERO,NO_ENGINE_SUBSTITUTION
		[ ! -d "$root/etc/mysql/conf.d" ] || echo "!includedir $root/etc/mysql/conf.d"
	} >"$folder/my.cnf"
}

mariadb() { mysql "$@"; }

sql() { mysql --no-defaults --protocol=socket -uroot --comments "$@"; }

literal() {
	local text=${1//\\/\\\\}
	printf "'%s'" "${text//\'/\'\'}"
}

initialize() {
	[[ $MYSQL_ROOT_PASSWORD$MYSQL_ALLOW_EMPTY_PASSWORD$MARIADB_ALLOW_EMPTY_ROOT_PASSWORD$MYSQL_RANDOM_ROOT_PASSWORD ]] ||
		fail "The database has no root password: set MYSQL_ROOT_PASSWORD, MYSQL_ALLOW_EMPTY_PASSWORD or MYSQL_RANDOM_ROOT_PASSWORD."
	[ -z "$MYSQL_RANDOM_ROOT_PASSWORD" ] || export MYSQL_ROOT_PASSWORD=$SRANDOM$SRANDOM$RANDOM
	local quick=(--innodb-flush-log-at-trx-commit=0 --innodb-doublewrite=OFF --innodb-flush-method=nosync --skip-log-bin --default-time-zone=SYSTEM)
	mysqld "${options[@]}" "${quick[@]}" --initialize-insecure
	mysqld "${options[@]}" "${quick[@]}" --skip-networking &
	local server=$! password database=\`${MYSQL_DATABASE//\`/\`\`}\`
	await $server sql -e 'select 1'
	# MySQL misreads the compact form in which conda-forge has the time zones.
	[[ $MYSQL_INITDB_SKIP_TZINFO || ! -d /usr/share/zoneinfo ]] || mysql_tzinfo_to_sql /usr/share/zoneinfo 2>/dev/null | sql mysql
	password=$(literal "$MYSQL_ROOT_PASSWORD")
	{
		echo "ALTER USER root@localhost IDENTIFIED BY $password; CREATE USER root@'%' IDENTIFIED BY $password; GRANT ALL ON *.* TO root@'%' WITH GRANT OPTION;"
		[ -z "$MYSQL_DATABASE" ] || echo "CREATE DATABASE IF NOT EXISTS $database;"
		if [[ $MYSQL_USER && $MYSQL_USER != root && $MYSQL_PASSWORD ]]; then
			echo "CREATE USER $(literal "$MYSQL_USER")@'%' IDENTIFIED BY $(literal "$MYSQL_PASSWORD");"
			[ -z "$MYSQL_DATABASE" ] || echo "GRANT ALL ON ${database//_/\\_}.* TO $(literal "$MYSQL_USER")@'%';"
		fi
	} | sql
	MYSQL_PWD=$MYSQL_ROOT_PASSWORD init_scripts sql sql ${MYSQL_DATABASE:+--database="$MYSQL_DATABASE"}
	kill $server
	wait $server
}

serve() {
	configure "$@"
	rm -f "$MYSQL_UNIX_PORT"*
	once initialize
	exec mysqld "${options[@]}"
}

# An init script may have changed the password. A server that refuses it has answered.
ready() {
	local said
	said=$(MYSQL_PWD=$MYSQL_ROOT_PASSWORD sql -e 'select 1' 2>&1) || [[ $said == *'ERROR 1045'* ]]
}
