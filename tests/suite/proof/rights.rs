//! MySQL accounts that lack rights. `scripts/with-database` makes them.

mod mysql {
    use relino::Status;

    use crate::proof::*;
    use crate::support::{Site, output, worker};

    async fn connect_as(account: &str, site: &Site) -> relino::Result<relino::Relino> {
        soon(site.builder().connect(site.url.replacen("//relino:", &format!("//{account}:"), 1)))
            .await
    }

    #[track_caller]
    fn assert_denied<T>(result: relino::Result<T>, right: &str) {
        assert_names(&result.err().unwrap().to_string(), &format!("{right} command denied"));
    }

    #[tokio::test]
    #[ignore = "needs a server"]
    async fn the_right_to_create_tables_is_needed_only_to_migrate() {
        let (site, probe) = (Site::new(), Probe::default());
        assert_denied(connect_as("relino_writer", &site).await, "CREATE");

        site.connect().await;
        let relino = connect_as("relino_writer", &site).await.unwrap();
        let worker = worker(&relino, &probe, &[ECHO]).start().await.unwrap();
        let job = relino.enqueue(echo("ran").key("k").sequence("s")).await.unwrap();
        assert_eq!(output(&job).await, "ran");
        worker.shutdown().await;
    }

    #[tokio::test]
    #[ignore = "needs a server"]
    async fn a_read_only_account_can_read() {
        let (site, probe) = (Site::new(), Probe::default());
        assert_denied(connect_as("relino_reader", &site).await, "CREATE");

        let id = site.connect().await.enqueue(echo("")).await.unwrap().id();
        let reader = connect_as("relino_reader", &site).await.unwrap();
        assert_denied(soon(reader.enqueue(echo(""))).await, "INSERT");
        assert_denied(soon(worker(&reader, &probe, &[ECHO]).start()).await, "INSERT");
        assert_denied(soon(reader.handle::<()>(id).cancel()).await, "");
        assert_eq!(reader.handle::<()>(id).status().await.unwrap(), Status::Queued);
        assert_eq!(site.sql("SELECT count(*) FROM ns_job").await, [1]);
    }
}
