# MySQL and MariaDB, for scripts/with-database.
# shellcheck shell=bash disable=SC2034,SC2154

ready_message='ready for connections'
tables=relino
stop_signal=TERM
crash_signal=KILL

# Sets $server to the first program whose version says that it is $name: `mysqld` may be either.
find_installed() {
    local version found
    while read -r server; do
        version=$("$server" --no-defaults --version 2>/dev/null </dev/null) || continue
        found=mysql
        [[ $version == *MariaDB* ]] && found=mariadb
        [[ $found == "$name" ]] && return
    done < <(
        type -ap mariadbd mysqld || true
        printf '%s\n' {/usr/{sbin,libexec},/usr/local/mysql/bin,{/opt/homebrew,/usr/local}/opt/{mariadb,mysql}*/bin}/{mariadbd,mysqld}
    )
    return 1
}

prepare_mysql() {
    if ! find_installed; then
        install_package mysql-server "$root/target/servers/mysql"
        server=$root/target/servers/mysql/bin/mysqld
    fi
    identified="WITH caching_sha2_password BY '$password'"
    unavailable_unless "create its data folder" "$server" "${options[@]}" --initialize
    # With the binary log on, which is the default, only an administrator may create a trigger.
    options+=(--loose-mysqlx=OFF --loose-log-bin-trust-function-creators=ON)
}

prepare_mariadb() {
    find_installed || unavailable "its server is not installed (Debian's package is mariadb-server)"
    identified="BY '$password'"
    unavailable_unless "create its data folder" \
        env PATH="${server%/*}/../bin:$PATH" mariadb-install-db "${options[@]}" --skip-test-db
}

prepare_server() {
    mkdir "$dir/tmp"
    options=(--no-defaults --datadir="$dir/data" --tmpdir="$dir/tmp" --skip-name-resolve)
    if ((EUID == 0)); then
        options+=(--user=root)
    fi
    "prepare_$name"
    cat >"$dir/init.sql" <<END
CREATE DATABASE IF NOT EXISTS relino;
CREATE USER IF NOT EXISTS relino@'127.0.0.1' IDENTIFIED $identified;
GRANT ALL ON relino.* TO relino@'127.0.0.1';
CREATE USER IF NOT EXISTS relino_writer@'127.0.0.1' IDENTIFIED $identified;
GRANT SELECT, INSERT, UPDATE, DELETE ON relino.* TO relino_writer@'127.0.0.1';
CREATE USER IF NOT EXISTS relino_reader@'127.0.0.1' IDENTIFIED $identified;
GRANT SELECT ON relino.* TO relino_reader@'127.0.0.1';
END
}

exec_server() {
    LC_ALL=C exec "$server" "${options[@]}" --init-file="$dir/init.sql" \
        --bind-address=127.0.0.1 --port="$port" --socket="$dir/socket" --pid-file="$dir/pid" \
        --max-connections="$max_connections" \
        --ssl-ca="$dir/ca.pem" --ssl-cert="$dir/server.pem" --ssl-key="$dir/server.key"
}

server_url() {
    echo "mysql://relino:$url_password@127.0.0.1:$port/relino?ssl-mode=disabled"
}
