-- Times are milliseconds since the Unix epoch. Payloads are the exact text that serde wrote.

-- Jobs that have not ended. A claim changes no indexed column, and half-empty pages leave room for
-- the new row version, so a claim touches no index. Truncating would take an exclusive lock.
CREATE TABLE relino_job (
    id          uuid PRIMARY KEY,
    run_at      bigint NOT NULL,
    enqueued_at bigint NOT NULL,
    pass        bigint NOT NULL DEFAULT 0,
    wakes       integer NOT NULL DEFAULT 0,
    status      smallint NOT NULL DEFAULT 0,
    cancelled   smallint NOT NULL DEFAULT 0,
    cleanup     smallint NOT NULL DEFAULT 0,
    lane        text COLLATE "C" NOT NULL,
    owner       bigint,
    wake_on     bigint,
    saved       bigint,
    args        text NOT NULL,
    options     text,
    state       text,
    permit      text,
    lost_by     text
) WITH (fillfactor = 46, vacuum_truncate = off);

-- The condition holds for every row, but only a query that names a lane can prove it. Without it,
-- a plan that is made while the table is empty reads this whole index to find each id.
CREATE INDEX relino_job_claim ON relino_job (lane, run_at, id) WHERE lane IS NOT NULL;

-- A job that is queued for the first time has the status 0, and never enters this.
CREATE INDEX relino_job_status ON relino_job (status, lane, run_at, id) WHERE status <> 0;

-- Locks jobs, and tells whether each is still in the given pass, with no cancel to learn of. As a
-- function, it can hold the planner to the index without a transaction around it.
CREATE OR REPLACE FUNCTION relino_fence(jobs uuid[], passes bigint[]) RETURNS boolean
LANGUAGE plpgsql SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN cardinality(jobs) = (SELECT count(*) FROM (
        SELECT FROM (SELECT unnest(jobs) AS id, unnest(passes) AS pass) r
        JOIN relino_job t ON t.id = ANY(ARRAY[r.id])
        WHERE t.pass = r.pass AND t.owner IS NOT NULL AND t.cancelled = 0
        FOR UPDATE OF t SKIP LOCKED) owned);
END $$;

-- The same for one job, at less cost.
CREATE OR REPLACE FUNCTION relino_fence_one(job uuid, job_pass bigint) RETURNS boolean
LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    PERFORM FROM relino_job t
    WHERE t.id = job AND t.pass = job_pass AND t.owner IS NOT NULL AND t.cancelled = 0
    FOR UPDATE SKIP LOCKED;
    RETURN FOUND;
END $$;

-- Jobs that have ended. Those on one shelf share a name, queue, status and `keep`.
CREATE TABLE relino_history (
    id          uuid PRIMARY KEY,
    shelf       bigint NOT NULL,
    enqueued_at bigint NOT NULL,
    started_at  bigint,
    ended_at    bigint NOT NULL,
    keep        bigint,
    pass        bigint NOT NULL,
    status      smallint NOT NULL,
    lane        text COLLATE "C" NOT NULL,
    args        text NOT NULL,
    options     text,
    state       text,
    output      text,
    pattern     text COLLATE "C"
);

-- The condition keeps lookups by id away, like that of the claim index.
CREATE INDEX relino_history_shelf ON relino_history (shelf, ended_at, id) WHERE shelf IS NOT NULL;

-- The steps, sleeps, waits, spawns and joins of each job.
CREATE TABLE relino_record (
    job    uuid NOT NULL,
    path   text COLLATE "C" NOT NULL,
    detail text NOT NULL,
    output text,
    PRIMARY KEY (job, path)
);

-- The default compression takes most of the time of a large payload. Some builds have no other.
DO $$ BEGIN
    EXECUTE 'ALTER TABLE relino_job ALTER args SET COMPRESSION lz4';
    EXECUTE 'ALTER TABLE relino_history ALTER args SET COMPRESSION lz4, ALTER output SET COMPRESSION lz4';
    EXECUTE 'ALTER TABLE relino_record ALTER output SET COMPRESSION lz4';
EXCEPTION WHEN feature_not_supported OR syntax_error THEN NULL;
END $$;

-- The failed attempts and tries of each job.
CREATE TABLE relino_failure (
    job     uuid NOT NULL,
    id      uuid NOT NULL,
    pass    bigint NOT NULL,
    detail  text NOT NULL,
    PRIMARY KEY (job, id)
);

-- The signals sent to each job, numbered under the lock of its row.
CREATE TABLE relino_signal (
    job     uuid NOT NULL,
    number  bigint NOT NULL,
    sent_at bigint NOT NULL,
    name    text COLLATE "C" NOT NULL,
    payload text NOT NULL,
    PRIMARY KEY (job, name, number)
);

-- The job that last took each idempotency key, and how often a retry has renewed the hold on it.
CREATE TABLE relino_key (
    job     uuid NOT NULL,
    name    text COLLATE "C" NOT NULL,
    job_key text COLLATE "C" NOT NULL,
    renewed integer NOT NULL DEFAULT 0,
    PRIMARY KEY (name, job_key)
);

-- The jobs that have each tag.
CREATE TABLE relino_tag (
    job uuid NOT NULL,
    tag text COLLATE "C" NOT NULL,
    PRIMARY KEY (tag, job)
);

-- The jobs whose spawn found a job under its key, and which may read its result.
CREATE TABLE relino_reader (
    job    uuid NOT NULL,
    reader uuid NOT NULL,
    PRIMARY KEY (job, reader)
);

-- Limits and sequences. What each is for is told by the start of its name.
CREATE TABLE relino_gate (
    name  text COLLATE "C" NOT NULL PRIMARY KEY,
    state text NOT NULL
);

-- The jobs that are parked at each gate. Those that have since gone are dropped at their turn.
CREATE TABLE relino_waiter (
    job   uuid NOT NULL,
    place bigint NOT NULL,
    gate  text COLLATE "C" NOT NULL,
    PRIMARY KEY (gate, place, job)
);

-- Wakes that are owed to jobs whose rows another transaction had locked.
CREATE TABLE relino_wake (
    id    bigint PRIMARY KEY,
    job   uuid NOT NULL,
    wakes bigint NOT NULL
);

-- Whether each recent commit landed, for its sender to ask if the answer is lost.
CREATE TABLE relino_witness (
    id         bigint PRIMARY KEY,
    written_at bigint NOT NULL,
    landed     smallint NOT NULL
);

-- What no node may claim, as `job:NAME` or `queue:NAME`.
CREATE TABLE relino_pause (
    paused_at bigint NOT NULL,
    name      text COLLATE "C" NOT NULL PRIMARY KEY
);

-- What each node did between two heartbeats, and how long the oldest due job had waited.
CREATE TABLE relino_sample (
    taken_at  bigint NOT NULL,
    node      bigint NOT NULL,
    succeeded bigint NOT NULL,
    failed    bigint NOT NULL,
    retried   bigint NOT NULL,
    age       bigint NOT NULL,
    PRIMARY KEY (taken_at, node)
);

-- Any program may insert here. Each row becomes a job, and is deleted in the same commit.
CREATE TABLE relino_inbox (
    id        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name      text NOT NULL,
    args      text,
    job_key   text,
    run_at_ms bigint,
    priority  bigint
);

-- Running workers, and those that were lately lost.
CREATE TABLE relino_node (
    id         bigint PRIMARY KEY,
    started_at bigint NOT NULL,
    seen_at    bigint NOT NULL,
    lease      bigint NOT NULL,
    lost_at    bigint,
    jobs       bigint NOT NULL DEFAULT 0,
    name       text NOT NULL,
    catalogue  text NOT NULL
);

-- The migrations that have been applied.
CREATE TABLE relino_schema (version integer PRIMARY KEY);

INSERT INTO relino_schema VALUES (1);
