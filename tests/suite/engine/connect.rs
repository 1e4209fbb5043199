//! URLs, logins, TLS and namespaces.

use relino::{Database, Error};

use super::*;
use crate::support::Kind;

const SECRET: &str = "hunter2";

#[track_caller]
fn assert_keeps_secret(error: &Error) {
    let printed = format!("{error} {error:?}");
    assert!(!printed.contains(SECRET), "{printed}");
}

#[tokio::test]
async fn namespaces_share_no_jobs_and_no_keys() {
    let (site, ours, probe) = setup().await;
    // The longest name there can be, and one that starts like the other.
    let other = format!("{:_<30}", site.namespace);
    let theirs = Relino::builder().namespace(other).connect(&site.url).await.unwrap();
    let their_job = theirs.enqueue(echo("theirs").key("k")).await.unwrap();
    let our_job = finish(&ours, &probe, echo("ours").key("k")).await;
    assert_eq!(probe.events(), ["ours"]);
    assert!(matches!(theirs.handle::<()>(our_job.id()).status().await, Err(Error::NotFound(_))));

    let worker = start(&theirs, &probe, &[ECHO]).await;
    assert_eq!(output(&their_job).await, "theirs");
    worker.shutdown().await;
}

#[tokio::test]
async fn a_namespace_is_a_short_lower_case_word() {
    let site = Site::new();
    for namespace in ["", "Shop", "1st", "my-app", "a b", "é", "a;--", &"a".repeat(31)] {
        let result = Relino::builder().namespace(namespace).connect(&site.url).await;
        assert_says(refusal(result), "namespace");
    }
}

#[tokio::test]
async fn the_options_of_a_pool_serve_as_a_url() {
    let (site, _, probe) = setup().await;
    let database = match site.kind() {
        Kind::Sqlite => Database::from(&sqlx::SqlitePool::connect_lazy(&site.url).unwrap()),
        Kind::Postgres => Database::from(&sqlx::PgPool::connect_lazy(&site.url).unwrap()),
        Kind::MySql => Database::from(&sqlx::MySqlPool::connect_lazy(&site.url).unwrap()),
    };
    let relino = site.builder().connect(database).await.unwrap();
    assert_eq!(output(&finish(&relino, &probe, echo("ran")).await).await, "ran");
}

#[tokio::test]
async fn a_url_that_cannot_be_read_is_refused_without_its_password() {
    let cases = [
        ("oracle://app:hunter2@127.0.0.1/app", "starts with `sqlite:`"),
        ("app:hunter2@127.0.0.1/app", "starts with `sqlite:`"),
        ("postgres://app:hunter2#x@127.0.0.1/app", "percent-encode"),
        ("mysql://app:hunter2/x@127.0.0.1/app", "percent-encode"),
        ("postgres://app:x@127.0.0.1:1/hunter2@127.0.0.1/app", "percent-encode"),
        ("postgres://app:x@127.0.0.1:1?hunter2@127.0.0.1/app", "percent-encode"),
        ("mysql://app:x@127.0.0.1:1#hunter2@127.0.0.1/app", "percent-encode"),
        ("postgres://app:x@127.0.0.1:1?a=hunter2@127.0.0.1/app", "percent-encode"),
        ("postgres://app:x@127.0.0.1:1?user=a&hunter2@127.0.0.1/app?user=b", "percent-encode"),
        ("postgres:app:hunter2@127.0.0.1/app", "comes after its host"),
    ];
    for (url, mend) in cases {
        let error = Relino::connect(url).await.unwrap_err();
        assert_says(&error, mend);
        assert_keeps_secret(&error);
    }
}

#[test]
fn an_unknown_parameter_is_reported_by_its_place_alone() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let subscriber = tracing_subscriber::fmt().with_writer(log.reopen().unwrap()).finish();
    let url = "postgres://127.0.0.1/app?sslpassword=hunter2&password=a&hunter2&password%3Dhunter2\
               &options%5Bjit%5D=off&ssl%2Dmode=require";
    tracing::subscriber::with_default(subscriber, || Relino::builder().migration_sql(url)).unwrap();
    let log = std::fs::read_to_string(log).unwrap();
    let places: Vec<_> = log.split("parameter ").skip(1).map(|rest| &rest[..1]).collect();
    assert_eq!((places, log.contains(SECRET)), (vec!["1", "3", "4"], false), "{log}");
}

#[test]
fn a_parameter_may_hold_an_at_sign() {
    for url in [
        "postgres://127.0.0.1/app?user=ops@shop&password=p@ss",
        "postgres://app:x@127.0.0.1?application_name=worker@3",
        "mysql://app:x@127.0.0.1/app?ssl-ca=/home/ops@shop/ca.pem",
    ] {
        assert!(Relino::builder().migration_sql(url).is_ok(), "{url}");
    }
}

#[tokio::test]
#[ignore = "needs a server"]
async fn a_wrong_password_is_reported_and_never_printed() {
    let site = Site::new();
    let (login, address) = site.url.rsplit_once('@').unwrap();
    let url = format!("{}:{SECRET}@{address}", login.rsplit_once(':').unwrap().0);
    assert!(!format!("{:?}", Database::from(&url)).contains(SECRET));
    let error = soon(site.builder().connect(url)).await.unwrap_err();
    assert_says(&error, "password");
    assert!(!error.to_string().contains("at line"), "{error}");
    assert_keeps_secret(&error);
}

#[tokio::test]
#[ignore = "needs a server"]
async fn tls_works_with_the_servers_authority_and_not_without() {
    let (site, probe) = (Site::new(), Probe::default());
    let authority = std::env::var("RELINO_TEST_DATABASE_CA").expect("see scripts/with-database");
    // Of two modes in a URL, the later counts.
    let (verified, trust) = match site.kind() {
        Kind::Postgres => (url_with(&site, "sslmode=verify-full"), "sslrootcert"),
        _ => (url_with(&site, "ssl-mode=verify_identity"), "ssl-ca"),
    };
    assert_says(soon(site.builder().connect(&verified)).await.unwrap_err(), "certificate");
    let relino = site.builder().connect(format!("{verified}&{trust}={authority}")).await.unwrap();
    assert_eq!(output(&finish(&relino, &probe, echo("ran")).await).await, "ran");
}

mod sqlite {
    use super::*;

    #[tokio::test]
    async fn a_database_in_memory_is_refused() {
        assert_says(Relino::connect("sqlite::memory:").await.unwrap_err(), "a SQLite file");
    }

    #[tokio::test]
    async fn another_kind_of_file_is_left_alone() {
        let (file, text) = (tempfile::NamedTempFile::new().unwrap(), "some notes\n".repeat(100));
        std::fs::write(&file, &text).unwrap();
        let error = Relino::connect(format!("sqlite://{}", file.path().display())).await;
        assert_says(error.unwrap_err(), "not a database");
        assert_eq!(std::fs::read_to_string(&file).unwrap(), text);
    }
}
