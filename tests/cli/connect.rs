//! Choosing a database, `migrate`, and the commands that need none.

use tokio::net::TcpListener;

use crate::app::{App, BINARY, Output, bare, output};
use crate::support::{Probe, Site};

async fn run(arguments: &[&str]) -> Output {
    output(bare(BINARY).args(arguments), b"").await
}

#[tokio::test]
async fn help_and_completions_need_no_database() {
    run(&["--help"]).await.exits(0).shows(&["4", "refused"]);
    run(&["jobs", "retry", "--help"]).await.exits(0).shows(&["--spread"]);
    run(&["--version"]).await.exits(0).shows(&[env!("CARGO_PKG_VERSION")]);
    for shell in ["bash", "zsh", "fish", "powershell"] {
        run(&["completions", shell]).await.exits(0).shows(&["dry-run"]);
    }
    run(&["stats"]).await.exits(2).says("DATABASE_URL");
}

#[tokio::test]
async fn only_migrate_makes_the_tables() {
    let app = App::new().await;
    let namespace = format!("--namespace {}_b", app.site.namespace);
    for _ in 0..2 {
        app.run(&format!("jobs list {namespace}")).await.exits(1).says("relino migrate");
        app.run(&format!("doctor {namespace}")).await.exits(5).shows(&["problem", "schema"]);
    }
    for _ in 0..2 {
        app.run(&format!("migrate {namespace}")).await.exits(0).shows(&["up to date"]);
    }
    assert_eq!(app.count(&namespace).await, 0);
}

#[tokio::test]
async fn the_printed_sql_makes_tables_that_work() {
    let site = Site::new();
    let relino = site.builder().namespace(format!("{}_b", site.namespace)).connect(&site.url);
    let app = App { relino: relino.await.unwrap(), site, probe: Probe::default() };
    let sql = app.run("migrate --print").await.exits(0).stdout;
    app.run("stats").await.exits(1);
    app.site.sql(&sql).await;
    app.run("enqueue echo").await.exits(0);
    assert_eq!(app.count("").await, 1);
    run(&["migrate", "--print", "postgres"]).await.exits(0).shows(&["CREATE TABLE", "relino_"]);
}

#[tokio::test]
async fn a_password_is_never_printed() {
    // A server that hangs up.
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let server = tokio::spawn(async move { while listener.accept().await.is_ok() {} });
    for url in [
        format!("postgres://app:hunter2@{address}/app"),
        format!("mysql://app:hunter2@{address}/app"),
        format!("postgres://{address}/app?user=app&password=hunter2"),
        format!("postgres://app:hunter2#x@{address}/app"),
        format!("postgress://app:hunter2@{address}/app"),
        format!("app:hunter2@{address}/app"),
    ] {
        let mut outputs = Vec::new();
        for line in ["stats", "doctor", "doctor --json", "migrate", "--help"] {
            let mut command = bare(BINARY);
            command.env("DATABASE_URL", &url).args(["--timeout", "100ms"]).args(line.split(' '));
            outputs.push(output(&mut command, b"").await);
        }
        // In the wrong place.
        outputs.push(run(&["migrate", &url]).await.exits(2));
        outputs.push(run(&["migrate", "--print", &url]).await.exits(2));
        outputs.push(run(&["stats", &format!("--last={url}")]).await.exits(2));
        for Output { stdout, stderr, .. } in outputs {
            let printed = stdout + &stderr;
            assert!(!printed.is_empty() && !printed.contains("hunter2"), "{printed}");
        }
    }
    server.abort();
}

mod sqlite {
    use super::run;

    #[tokio::test]
    async fn a_mistyped_path_creates_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("jbos.db");
        for url in ["", "?mode=rwc"].map(|mode| format!("sqlite://{}{mode}", path.display())) {
            for line in ["jobs list", "stats", "nodes", "enqueue echo", "pause job echo"] {
                let words: Vec<_> = line.split(' ').chain(["--database-url", &url]).collect();
                run(&words).await.exits(1).says("there is no file").says("jbos.db");
            }
            run(&["doctor", "--database-url", &url]).await.exits(5).shows(&["there is no file"]);
            run(&["migrate", "--print", "--database-url", &url]).await.exits(0);
        }
        assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 0);

        let url = format!("sqlite://{}", path.display());
        run(&["migrate", "--database-url", &url]).await.exits(0);
        run(&["stats", "--database-url", &url]).await.exits(0).shows(&["queued", "0"]);
    }
}
