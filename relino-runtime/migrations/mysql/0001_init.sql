-- Times are milliseconds since the Unix epoch. Payloads are the exact text that serde wrote.
-- Compared text is VARBINARY, the one type that is exact on both MySQL and MariaDB.
-- Each statement commits by itself here, so each must be safe to run again.

-- The migrations that have been applied. It comes first, to mark the other tables as relino's.
CREATE TABLE IF NOT EXISTS relino_schema (version INT PRIMARY KEY) ENGINE = InnoDB;

-- Jobs that have not ended.
CREATE TABLE IF NOT EXISTS relino_job (
    id          BINARY(16) PRIMARY KEY,
    run_at      BIGINT NOT NULL,
    enqueued_at BIGINT NOT NULL,
    owner       BIGINT,
    pass        BIGINT NOT NULL DEFAULT 0,
    wake_on     BIGINT,
    saved       BIGINT,
    wakes       INT NOT NULL DEFAULT 0,
    status      SMALLINT NOT NULL DEFAULT 0,
    cancelled   SMALLINT NOT NULL DEFAULT 0,
    cleanup     SMALLINT NOT NULL DEFAULT 0,
    lane        VARBINARY(1024) NOT NULL,
    args        LONGBLOB NOT NULL,
    options     LONGBLOB,
    state       LONGBLOB,
    permit      VARBINARY(1024),
    lost_by     VARBINARY(512),
    INDEX claim (lane, run_at, id),
    INDEX status (status, lane, run_at, id)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- Jobs that have ended. Those on one shelf share a name, queue, status and `keep`.
CREATE TABLE IF NOT EXISTS relino_history (
    id          BINARY(16) PRIMARY KEY,
    shelf       BIGINT NOT NULL,
    enqueued_at BIGINT NOT NULL,
    started_at  BIGINT,
    ended_at    BIGINT NOT NULL,
    keep        BIGINT,
    pass        BIGINT NOT NULL,
    status      SMALLINT NOT NULL,
    lane        VARBINARY(1024) NOT NULL,
    args        LONGBLOB NOT NULL,
    options     LONGBLOB,
    state       LONGBLOB,
    output      LONGBLOB,
    pattern     VARBINARY(768),
    INDEX shelf (shelf, ended_at, id)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- The steps, sleeps, waits, spawns and joins of each job.
CREATE TABLE IF NOT EXISTS relino_record (
    job    BINARY(16) NOT NULL,
    path   VARBINARY(2048) NOT NULL,
    detail LONGBLOB NOT NULL,
    output LONGBLOB,
    PRIMARY KEY (job, path)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- The failed attempts and tries of each job.
CREATE TABLE IF NOT EXISTS relino_failure (
    job     BINARY(16) NOT NULL,
    id      BINARY(16) NOT NULL,
    pass    BIGINT NOT NULL,
    detail  LONGBLOB NOT NULL,
    PRIMARY KEY (job, id)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- The signals sent to each job, numbered under the lock of its row.
CREATE TABLE IF NOT EXISTS relino_signal (
    job     BINARY(16) NOT NULL,
    number  BIGINT NOT NULL,
    sent_at BIGINT NOT NULL,
    name    VARBINARY(255) NOT NULL,
    payload LONGBLOB NOT NULL,
    PRIMARY KEY (job, name, number)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- The job that last took each idempotency key, and how often a retry has renewed the hold on it.
CREATE TABLE IF NOT EXISTS relino_key (
    name    VARBINARY(512) NOT NULL,
    job_key VARBINARY(768) NOT NULL,
    job     BINARY(16) NOT NULL,
    renewed INT NOT NULL DEFAULT 0,
    PRIMARY KEY (name, job_key)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- The jobs that have each tag.
CREATE TABLE IF NOT EXISTS relino_tag (
    job BINARY(16) NOT NULL,
    tag VARBINARY(255) NOT NULL,
    PRIMARY KEY (tag, job)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- The jobs whose spawn found a job under its key, and which may read its result.
CREATE TABLE IF NOT EXISTS relino_reader (
    job    BINARY(16) NOT NULL,
    reader BINARY(16) NOT NULL,
    PRIMARY KEY (job, reader)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- Limits and sequences. What each is for is told by the start of its name.
CREATE TABLE IF NOT EXISTS relino_gate (
    name  VARBINARY(1024) NOT NULL PRIMARY KEY,
    state LONGBLOB NOT NULL
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- The jobs that are parked at each gate. Those that have since gone are dropped at their turn.
CREATE TABLE IF NOT EXISTS relino_waiter (
    job   BINARY(16) NOT NULL,
    place BIGINT NOT NULL,
    gate  VARBINARY(1024) NOT NULL,
    PRIMARY KEY (gate, place, job)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- Wakes that are owed to jobs whose rows another transaction had locked.
CREATE TABLE IF NOT EXISTS relino_wake (
    id    BIGINT PRIMARY KEY,
    job   BINARY(16) NOT NULL,
    wakes BIGINT NOT NULL
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- Whether each recent commit landed, for its sender to ask if the answer is lost.
CREATE TABLE IF NOT EXISTS relino_witness (
    id         BIGINT PRIMARY KEY,
    written_at BIGINT NOT NULL,
    landed     SMALLINT NOT NULL
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- What no node may claim, as `job:NAME` or `queue:NAME`.
CREATE TABLE IF NOT EXISTS relino_pause (
    paused_at BIGINT NOT NULL,
    name      VARBINARY(1024) NOT NULL PRIMARY KEY
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- What each node did between two heartbeats, and how long the oldest due job had waited.
CREATE TABLE IF NOT EXISTS relino_sample (
    taken_at  BIGINT NOT NULL,
    node      BIGINT NOT NULL,
    succeeded BIGINT NOT NULL,
    failed    BIGINT NOT NULL,
    retried   BIGINT NOT NULL,
    age       BIGINT NOT NULL,
    PRIMARY KEY (taken_at, node)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- Any program may insert here. Each row becomes a job, and is deleted in the same commit.
CREATE TABLE IF NOT EXISTS relino_inbox (
    id        BIGINT AUTO_INCREMENT PRIMARY KEY,
    name      LONGTEXT CHARACTER SET utf8mb4 NOT NULL,
    args      LONGTEXT CHARACTER SET utf8mb4,
    job_key   LONGTEXT CHARACTER SET utf8mb4,
    run_at_ms BIGINT,
    priority  BIGINT
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- Running workers, and those that were lately lost.
CREATE TABLE IF NOT EXISTS relino_node (
    id         BIGINT PRIMARY KEY,
    started_at BIGINT NOT NULL,
    seen_at    BIGINT NOT NULL,
    lease      BIGINT NOT NULL,
    lost_at    BIGINT,
    jobs       BIGINT NOT NULL DEFAULT 0,
    name       VARBINARY(255) NOT NULL,
    catalogue  LONGBLOB NOT NULL
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

INSERT INTO relino_schema VALUES (1);
