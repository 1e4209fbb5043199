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
    saved       INTEGER,
    wakes       INTEGER NOT NULL DEFAULT 0,
    status      INTEGER NOT NULL DEFAULT 0,
    cancelled   INTEGER NOT NULL DEFAULT 0,
    cleanup     INTEGER NOT NULL DEFAULT 0,
    lane        TEXT NOT NULL,
    permit      TEXT,
    lost_by     TEXT,
    options     TEXT,
    state       TEXT,
    args        TEXT NOT NULL
) STRICT;

CREATE INDEX relino_job_claim ON relino_job (lane, run_at, id);

-- A job that is queued for the first time has the status 0, and never enters this.
CREATE INDEX relino_job_status ON relino_job (status, lane, run_at, id) WHERE status <> 0;

-- Jobs that have ended. Those on one shelf share a name, queue, status and `keep`.
CREATE TABLE relino_history (
    id          BLOB NOT NULL PRIMARY KEY,
    shelf       INTEGER NOT NULL,
    enqueued_at INTEGER NOT NULL,
    started_at  INTEGER,
    ended_at    INTEGER NOT NULL,
    keep        INTEGER,
    pass        INTEGER NOT NULL,
    status      INTEGER NOT NULL,
    lane        TEXT NOT NULL,
    pattern     TEXT,
    options     TEXT,
    state       TEXT,
    args        TEXT NOT NULL,
    output      TEXT
) STRICT;

CREATE INDEX relino_history_shelf ON relino_history (shelf, ended_at, id);

-- The steps, sleeps, waits, spawns and joins of each job.
CREATE TABLE relino_record (
    job    BLOB NOT NULL,
    path   TEXT NOT NULL,
    detail TEXT NOT NULL,
    output TEXT,
    PRIMARY KEY (job, path)
) STRICT;

-- The failed attempts and tries of each job.
CREATE TABLE relino_failure (
    job     BLOB NOT NULL,
    id      BLOB NOT NULL,
    pass    INTEGER NOT NULL,
    detail  TEXT NOT NULL,
    PRIMARY KEY (job, id)
) STRICT;

-- The signals sent to each job, in order.
CREATE TABLE relino_signal (
    job     BLOB NOT NULL,
    number  INTEGER NOT NULL,
    sent_at INTEGER NOT NULL,
    name    TEXT NOT NULL,
    payload TEXT NOT NULL,
    PRIMARY KEY (job, name, number)
) STRICT;

-- The job that last took each idempotency key, and how often a retry has renewed the hold on it.
CREATE TABLE relino_key (
    name    TEXT NOT NULL,
    job_key TEXT NOT NULL,
    job     BLOB NOT NULL,
    renewed INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (name, job_key)
) STRICT, WITHOUT ROWID;

-- The jobs that have each tag.
CREATE TABLE relino_tag (
    job BLOB NOT NULL,
    tag TEXT NOT NULL,
    PRIMARY KEY (tag, job)
) STRICT, WITHOUT ROWID;

-- The jobs whose spawn found a job under its key, and which may read its result.
CREATE TABLE relino_reader (
    job    BLOB NOT NULL,
    reader BLOB NOT NULL,
    PRIMARY KEY (job, reader)
) STRICT, WITHOUT ROWID;

-- Limits and sequences. What each is for is told by the start of its name.
CREATE TABLE relino_gate (
    name  TEXT NOT NULL PRIMARY KEY,
    state TEXT NOT NULL
) STRICT;

-- The jobs that are parked at each gate. Those that have since gone are dropped at their turn.
CREATE TABLE relino_waiter (
    job   BLOB NOT NULL,
    place INTEGER NOT NULL,
    gate  TEXT NOT NULL,
    PRIMARY KEY (gate, place, job)
) STRICT, WITHOUT ROWID;

-- Wakes that are owed to jobs whose rows another transaction had locked.
CREATE TABLE relino_wake (
    id    INTEGER PRIMARY KEY,
    job   BLOB NOT NULL,
    wakes INTEGER NOT NULL
) STRICT;

-- Whether each recent commit landed, for its sender to ask if the answer is lost.
CREATE TABLE relino_witness (
    id         INTEGER PRIMARY KEY,
    written_at INTEGER NOT NULL,
    landed     INTEGER NOT NULL
) STRICT;

-- What no node may claim, as `job:NAME` or `queue:NAME`.
CREATE TABLE relino_pause (
    paused_at INTEGER NOT NULL,
    name      TEXT NOT NULL PRIMARY KEY
) STRICT;

-- What each node did between two heartbeats, and how long the oldest due job had waited.
CREATE TABLE relino_sample (
    taken_at  INTEGER NOT NULL,
    node      INTEGER NOT NULL,
    succeeded INTEGER NOT NULL,
    failed    INTEGER NOT NULL,
    retried   INTEGER NOT NULL,
    age       INTEGER NOT NULL,
    PRIMARY KEY (taken_at, node)
) STRICT, WITHOUT ROWID;

-- Any program may insert here. Each row becomes a job, and is deleted in the same commit.
CREATE TABLE relino_inbox (
    id        INTEGER PRIMARY KEY AUTOINCREMENT,
    name      TEXT NOT NULL,
    args      TEXT,
    job_key   TEXT,
    run_at_ms INTEGER,
    priority  INTEGER
) STRICT;

-- Running workers, and those that were lately lost.
CREATE TABLE relino_node (
    id         INTEGER PRIMARY KEY,
    started_at INTEGER NOT NULL,
    seen_at    INTEGER NOT NULL,
    lease      INTEGER NOT NULL,
    lost_at    INTEGER,
    jobs       INTEGER NOT NULL DEFAULT 0,
    name       TEXT NOT NULL,
    catalogue  TEXT NOT NULL
) STRICT;

-- The migrations that have been applied.
CREATE TABLE relino_schema (version INTEGER PRIMARY KEY) STRICT;

INSERT INTO relino_schema VALUES (1);
