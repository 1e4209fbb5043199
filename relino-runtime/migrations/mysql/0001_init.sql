-- Times are milliseconds since the Unix epoch. Payloads are the exact text that serde wrote.
-- Compared text is VARBINARY, the one type that is exact on both MySQL and MariaDB.
-- Each statement commits by itself here, so each must be safe to run again.

-- Jobs that have not ended.
CREATE TABLE IF NOT EXISTS relino_job (
    id          BINARY(16) PRIMARY KEY,
    run_at      BIGINT NOT NULL,
    enqueued_at BIGINT NOT NULL,
    owner       BIGINT,
    pass        BIGINT NOT NULL DEFAULT 0,
    wake_on     BIGINT,
    wakes       INT NOT NULL DEFAULT 0,
    status      SMALLINT NOT NULL DEFAULT 0,
    cancelled   SMALLINT NOT NULL DEFAULT 0,
    cleanup     SMALLINT NOT NULL DEFAULT 0,
    lane        VARBINARY(1024) NOT NULL,
    args        LONGBLOB NOT NULL,
    options     LONGBLOB,
    state       LONGBLOB,
    lost_by     VARBINARY(512),
    INDEX claim (lane, run_at, id)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- Jobs that have ended.
CREATE TABLE IF NOT EXISTS relino_history (
    id          BINARY(16) PRIMARY KEY,
    enqueued_at BIGINT NOT NULL,
    started_at  BIGINT,
    ended_at    BIGINT NOT NULL,
    expires_at  BIGINT,
    pass        BIGINT NOT NULL,
    status      SMALLINT NOT NULL,
    lane        VARBINARY(1024) NOT NULL,
    args        LONGBLOB NOT NULL,
    options     LONGBLOB,
    state       LONGBLOB,
    output      LONGBLOB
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
CREATE TABLE IF NOT EXISTS relino_event (
    job     BINARY(16) NOT NULL,
    id      BINARY(16) NOT NULL,
    pass    BIGINT NOT NULL,
    failure LONGBLOB NOT NULL,
    PRIMARY KEY (job, id)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- The signals sent to each job, numbered under the lock of its row.
CREATE TABLE IF NOT EXISTS relino_signal (
    job     BINARY(16) NOT NULL,
    number  BIGINT NOT NULL,
    sent_at BIGINT NOT NULL,
    id      BINARY(16) NOT NULL,
    name    VARBINARY(255) NOT NULL,
    payload LONGBLOB NOT NULL,
    PRIMARY KEY (job, name, number)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- The job that last took each idempotency key.
CREATE TABLE IF NOT EXISTS relino_key (
    name    VARBINARY(512) NOT NULL,
    job_key VARBINARY(768) NOT NULL,
    job     BINARY(16) NOT NULL,
    PRIMARY KEY (name, job_key)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- Running workers, and those that were lately lost.
CREATE TABLE IF NOT EXISTS relino_node (
    id         BIGINT PRIMARY KEY,
    started_at BIGINT NOT NULL,
    seen_at    BIGINT NOT NULL,
    lease      BIGINT NOT NULL,
    lost_at    BIGINT,
    name       VARBINARY(255) NOT NULL
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

-- The migrations that have been applied.
CREATE TABLE IF NOT EXISTS relino_schema (version INT PRIMARY KEY) ENGINE = InnoDB;

INSERT INTO relino_schema VALUES (1);
