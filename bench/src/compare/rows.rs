//! The comparisons that make up the table.

use bench::contender::{
    APALIS_MYSQL, APALIS_POSTGRES, APALIS_SQLITE, Contender, DURARE, GRAPHILE_WORKER, RIVERQUEUE,
};
use bench::server::Product::{self, Mariadb, Mysql, Postgres, Sqlite};
use bench::workload::Workload::{self, Bulk, Chain, Drain, Latency, NoHistory, Single, Steps};

#[derive(Clone, Copy)]
pub struct Row {
    pub workload: Workload,
    pub product: Product,
    pub peer: Option<Peer>,
}

/// A peer, and how many times better than it relino must be and aims to be.
#[derive(Clone, Copy)]
pub struct Peer {
    pub contender: &'static Contender,
    pub at_least: f64,
    pub aim: f64,
}

const ROWS: &[Row] = &[
    alone(Drain, Postgres).against(&GRAPHILE_WORKER, 2.0, 3.0),
    alone(NoHistory, Postgres).against(&GRAPHILE_WORKER, 3.0, 4.0),
    alone(Drain, Sqlite).against(&APALIS_SQLITE, 2.0, 4.0),
    alone(Drain, Mysql).against(&APALIS_MYSQL, 10.0, 20.0),
    // The migrations of apalis-mysql name a collation that MariaDB 10.11 lacks.
    alone(Drain, Mariadb),
    alone(Steps, Postgres).against(&DURARE, 10.0, 20.0),
    alone(Steps, Sqlite).against(&DURARE, 10.0, 20.0),
    alone(Chain, Postgres).against(&DURARE, 2.0, 3.0),
    alone(Single, Postgres).against(&RIVERQUEUE, 10.0, 20.0),
    alone(Bulk, Postgres).against(&APALIS_POSTGRES, 2.0, 3.0),
    alone(Latency, Postgres).against(&GRAPHILE_WORKER, 1.5, 2.0),
];

/// The rows of `workloads` on `products`, where an empty list stands for all. If both are given, a
/// pair that the table lacks runs without a peer.
pub fn choose(workloads: &[Workload], products: &[Product]) -> Vec<Row> {
    if workloads.is_empty() || products.is_empty() {
        let is_chosen = |row: &Row| {
            (workloads.is_empty() || workloads.contains(&row.workload))
                && (products.is_empty() || products.contains(&row.product))
        };
        return ROWS.iter().copied().filter(is_chosen).collect();
    }
    let row = |workload, product| {
        let listed = ROWS.iter().find(|row| row.workload == workload && row.product == product);
        listed.copied().unwrap_or(alone(workload, product))
    };
    workloads.iter().flat_map(|&each| products.iter().map(move |&on| row(each, on))).collect()
}

const fn alone(workload: Workload, product: Product) -> Row {
    Row { workload, product, peer: None }
}

impl Row {
    const fn against(self, contender: &'static Contender, at_least: f64, aim: f64) -> Self {
        Self { peer: Some(Peer { contender, at_least, aim }), ..self }
    }
}
