-- Times are milliseconds since the Unix epoch. Payloads are the exact text that serde wrote.
-- Tables with payloads keep their rowid: without it, each key comparison would read a whole row.

-- Jobs that have not ended.
CREATE TABLE relino_job (
    id          BLOB NOT NULL PRIMARY KEY,
    run_at      INTEGER NOT NULL,
    enqueued_at INTEGER NOT NULL,
    owner       INTEGER,
    pass        INTEGER NOT NULL DEFAULT 0,
    wake_on     INTEGER,
    wakes       INTEGER NOT NULL DEFAULT 0,
    status      INTEGER NOT NULL DEFAULT 0,
    cancelled   INTEGER NOT NULL DEFAULT 0,
    cleanup     INTEGER NOT NULL DEFAULT 0,
    lane        TEXT NOT NULL,
    lost_by     TEXT,
    options     TEXT,
    state       TEXT,
    args        TEXT NOT NULL
) STRICT;

CREATE INDEX relino_job_claim ON relino_job (lane, run_at, id);

-- Jobs that have ended.
CREATE TABLE relino_history (
    id          BLOB NOT NULL PRIMARY KEY,
    enqueued_at INTEGER NOT NULL,
    started_at  INTEGER,
    ended_at    INTEGER NOT NULL,
    expires_at  INTEGER,
    pass        INTEGER NOT NULL,
    status      INTEGER NOT NULL,
    lane        TEXT NOT NULL,
    options     TEXT,
    state       TEXT,
    args        TEXT NOT NULL,
    output      TEXT
) STRICT;

-- The steps, sleeps, waits, spawns and joins of each job.
CREATE TABLE relino_record (
    job    BLOB NOT NULL,
    path   TEXT NOT NULL,
    detail TEXT NOT NULL,
    output TEXT,
    PRIMARY KEY (job, path)
) STRICT;

-- The failed attempts and tries of each job.
CREATE TABLE relino_event (
    job     BLOB NOT NULL,
    id      BLOB NOT NULL,
    pass    INTEGER NOT NULL,
    failure TEXT NOT NULL,
    PRIMARY KEY (job, id)
) STRICT;

-- The signals sent to each job, in order.
CREATE TABLE relino_signal (
    job     BLOB NOT NULL,
    number  INTEGER NOT NULL,
    sent_at INTEGER NOT NULL,
    id      BLOB NOT NULL,
    name    TEXT NOT NULL,
    payload TEXT NOT NULL,
    PRIMARY KEY (job, name, number)
) STRICT;

-- The job that last took each idempotency key.
CREATE TABLE relino_key (
    name    TEXT NOT NULL,
    job_key TEXT NOT NULL,
    job     BLOB NOT NULL,
    PRIMARY KEY (name, job_key)
) STRICT, WITHOUT ROWID;

-- Running workers, and those that were lately lost.
CREATE TABLE relino_node (
    id         INTEGER PRIMARY KEY,
    started_at INTEGER NOT NULL,
    seen_at    INTEGER NOT NULL,
    lease      INTEGER NOT NULL,
    lost_at    INTEGER,
    name       TEXT NOT NULL
) STRICT;

-- The migrations that have been applied.
CREATE TABLE relino_schema (version INTEGER PRIMARY KEY) STRICT;

INSERT INTO relino_schema VALUES (1);
