# PostgreSQL, for scripts/with-database.
# shellcheck shell=bash disable=SC2034,SC2154

ready_message='ready to accept connections'
tables=base
stop_signal=INT
# Every process exits where it stands, with no checkpoint.
crash_signal=QUIT

# PostgreSQL refuses to run as root. Either prefix execs its command, so the pid is the server's.
as_owner=(env)
if ((EUID == 0)); then
    as_owner=(setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups)
fi

give_folder_to_owner() {
    ((EUID == 0)) || return 0
    command -v setpriv >/dev/null || unavailable "it refuses to run as root, and setpriv is not installed"
    chown nobody "$dir" "$dir/server.key" "$dir/server.pem"
    "${as_owner[@]}" test -w "$dir" || unavailable "the user nobody cannot reach $dir: set TMPDIR=/tmp"
}

# Sets $bin to the folder of the server programs.
find_programs() {
    local program prefix=$root/target/servers/postgres
    while read -r program; do
        bin=${program%/*}
        "${as_owner[@]}" test -x "$bin/initdb" -a -x "$bin/postgres" && return
    done < <(
        type -ap postgres || true
        printf '%s\n' {/usr/lib/postgresql/*,/usr/pgsql-*,{/opt/homebrew,/usr/local}/opt/postgresql*}/bin/postgres |
            sort -rV
    )
    # A checkout in root's home is out of the owner's reach.
    mkdir -p "${prefix%/*}"
    "${as_owner[@]}" test -x "${prefix%/*}" || prefix=$dir/programs
    (umask 022 && install_package postgresql "$prefix") || exit
    bin=$prefix/bin
}

# The password, hashed in one round. The usual 4,096 would take a third of the tests' time.
# shellcheck disable=SC2016
secret='SCRAM-SHA-256$1:cmVsaW5v$cb6Ez8q74zFcEerFOVJLN5ORjtSzn5qf6TjAc5C6gYc=:uwqC0LxNAIXUB/fOH0BtOEt07f5UW+c4rR2m5tR+Tiw='

# The test user is no superuser, as in production. The benchmark needs its CHECKPOINT.
create_cluster() (
    cd "$dir" || exit
    "${as_owner[@]}" "$bin/initdb" --pgdata data --username postgres --encoding UTF8 --locale C --no-sync &&
        echo 'host all relino 127.0.0.1/32 scram-sha-256' >data/pg_hba.conf &&
        "${as_owner[@]}" "$bin/postgres" --single -D data -c exit_on_error=on postgres <<END
CREATE ROLE relino LOGIN CREATEDB PASSWORD '$secret'
CREATE DATABASE relino OWNER relino
DO 'BEGIN GRANT pg_checkpoint TO relino; EXCEPTION WHEN undefined_object THEN NULL; END'
END
)

prepare_server() {
    give_folder_to_owner
    find_programs
    unavailable_unless "create its data folder" create_cluster
}

exec_server() {
    cd "$dir" || exit
    LC_ALL=C exec "${as_owner[@]}" "$bin/postgres" -D data -h 127.0.0.1 -p "$port" \
        -c unix_socket_directories= \
        -c max_connections="$max_connections" -c superuser_reserved_connections=0 \
        -c ssl=on -c ssl_cert_file="$dir/server.pem" -c ssl_key_file="$dir/server.key"
}

server_url() {
    echo "postgres://relino:$url_password@127.0.0.1:$port/relino?sslmode=disable"
}
