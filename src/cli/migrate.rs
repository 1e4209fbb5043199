//! `migrate`.

use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::connect::Target;
use crate::console::{self, Console};

#[derive(Args)]
pub struct Migrate {
    /// Print the SQL and connect to nothing. The dialect is that of the URL unless it is given
    #[arg(long, value_name = "DIALECT", ignore_case = true)]
    #[arg(value_parser = ["sqlite", "postgres", "postgresql", "mysql", "mariadb"])]
    print: Option<Option<String>>,
}

impl Migrate {
    pub async fn run(self, target: &Target, console: Console) -> Result<()> {
        if let Some(dialect) = self.print {
            let url = match dialect {
                Some(dialect) => format!("{dialect}://localhost"),
                None => target.url()?.to_owned(),
            };
            let sql = target.builder().migration_sql(url)?;
            return match console.is_json {
                true => console.show(&json!({ "sql": sql }), Vec::new),
                false => console::write(&sql),
            };
        }
        let spinner = console::spinner("Migrating");
        let admin = target.explain(target.builder().connect(target.url()?).await)?;
        drop(spinner);
        let server = admin.server().await?;
        let done = format!("The tables of the namespace `{}` are up to date.", server.namespace);
        console.show(&server, || [done])
    }
}
