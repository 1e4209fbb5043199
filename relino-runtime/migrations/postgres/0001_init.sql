-- Times are milliseconds since the Unix epoch. Payloads are the exact text that serde wrote.

-- Jobs that have not ended. A claim changes no indexed column, and half-empty pages leave room for
-- the new row version, so a claim touches no index. Truncating would take an exclusive lock.
CREATE TABLE relino_job (
    id          uuid PRIMARY KEY,
    run_at      bigint NOT NULL,
    enqueued_at bigint NOT NULL,
    owner       bigint,
    pass        bigint NOT NULL DEFAULT 0,
    wake_on     bigint,
    wakes       integer NOT NULL DEFAULT 0,
    status      smallint NOT NULL DEFAULT 0,
    cancelled   smallint NOT NULL DEFAULT 0,
    cleanup     smallint NOT NULL DEFAULT 0,
    lane        text COLLATE "C" NOT NULL,
    args        text NOT NULL,
    options     text,
    state       text,
    lost_by     text
) WITH (fillfactor = 46, vacuum_truncate = off);

CREATE INDEX relino_job_claim ON relino_job (lane, run_at, id);

-- Jobs that have ended.
CREATE TABLE relino_history (
    id          uuid PRIMARY KEY,
    enqueued_at bigint NOT NULL,
    started_at  bigint,
    ended_at    bigint NOT NULL,
    expires_at  bigint,
    pass        bigint NOT NULL,
    status      smallint NOT NULL,
    lane        text COLLATE "C" NOT NULL,
    args        text NOT NULL,
    options     text,
    state       text,
    output      text
);

-- The steps, sleeps, waits, spawns and joins of each job.
CREATE TABLE relino_record (
    job    uuid NOT NULL,
    path   text COLLATE "C" NOT NULL,
    detail text NOT NULL,
    output text,
    PRIMARY KEY (job, path)
);

-- The failed attempts and tries of each job.
CREATE TABLE relino_event (
    job     uuid NOT NULL,
    id      uuid NOT NULL,
    pass    bigint NOT NULL,
    failure text NOT NULL,
    PRIMARY KEY (job, id)
);

-- The signals sent to each job, numbered under the lock of its row.
CREATE TABLE relino_signal (
    job     uuid NOT NULL,
    number  bigint NOT NULL,
    sent_at bigint NOT NULL,
    id      uuid NOT NULL,
    name    text COLLATE "C" NOT NULL,
    payload text NOT NULL,
    PRIMARY KEY (job, name, number)
);

-- The job that last took each idempotency key.
CREATE TABLE relino_key (
    job     uuid NOT NULL,
    name    text COLLATE "C" NOT NULL,
    job_key text COLLATE "C" NOT NULL,
    PRIMARY KEY (name, job_key)
);

-- Running workers, and those that were lately lost.
CREATE TABLE relino_node (
    id         bigint PRIMARY KEY,
    started_at bigint NOT NULL,
    seen_at    bigint NOT NULL,
    lease      bigint NOT NULL,
    lost_at    bigint,
    name       text NOT NULL
);

-- The migrations that have been applied.
CREATE TABLE relino_schema (version integer PRIMARY KEY);

INSERT INTO relino_schema VALUES (1);
