-- Both databases run this file. A table marked as clustered is, on SQLite, WITHOUT ROWID.
-- Times are microseconds since 1970, by the database's clock.

-- The replica that raised the epoch last is the learner, until the lease expires.
CREATE TABLE pgts_lease (
    epoch BIGINT NOT NULL,
    expires BIGINT NOT NULL
);
INSERT INTO pgts_lease VALUES (0, 0);

-- Whoever changes a bandit's decisions, pending rows or log locks its row here first.
CREATE TABLE pgts_bandits (
    id BIGINT PRIMARY KEY,
    name TEXT UNIQUE, -- Null once deleted, while its rows are cleared away.
    settings TEXT NOT NULL,
    paused BOOLEAN NOT NULL DEFAULT FALSE,
    decisions BIGINT NOT NULL DEFAULT 0,
    events BIGINT NOT NULL DEFAULT 0,
    rewards BIGINT NOT NULL DEFAULT 0,
    late BIGINT NOT NULL DEFAULT 0,
    unmatched BIGINT NOT NULL DEFAULT 0,
    sealed BIGINT NOT NULL DEFAULT 0 -- The last number in the log.
);

-- Whoever changes a bandit's pool, checkpoints or retractions locks its row here first.
CREATE TABLE pgts_models (
    bandit BIGINT PRIMARY KEY,
    epoch BIGINT NOT NULL DEFAULT 0, -- Older learners are fenced off.
    generation BIGINT NOT NULL DEFAULT 0, -- Rises when the learner must start again from a checkpoint.
    revision BIGINT NOT NULL DEFAULT 0, -- Rises with that and with every other change by an operator.
    -- The rest describes the published pool.
    applied BIGINT NOT NULL DEFAULT 0, -- Its revision.
    version BIGINT NOT NULL DEFAULT 0,
    number BIGINT NOT NULL DEFAULT 0, -- How far into the log it has learnt.
    time BIGINT NOT NULL DEFAULT 0,
    summary TEXT NOT NULL DEFAULT ''
);

-- The published pool. Each new learner writes it afresh, so it is never migrated.
CREATE TABLE pgts_blocks (
    bandit BIGINT NOT NULL,
    block BIGINT NOT NULL,
    version BIGINT NOT NULL,
    content BYTEA NOT NULL,
    PRIMARY KEY (bandit, block)
);

-- Decisions and other systems' events, never changed. The texts are JSON.
CREATE TABLE pgts_decisions (
    bandit BIGINT NOT NULL,
    id TEXT NOT NULL,
    time BIGINT NOT NULL,
    context TEXT NOT NULL,
    shown TEXT NOT NULL, -- The arm in each slot, so that learning need not read the whole offer.
    offer TEXT NOT NULL,
    PRIMARY KEY (bandit, id)
);

CREATE TABLE pgts_pending (
    bandit BIGINT NOT NULL,
    id TEXT NOT NULL,
    opened BIGINT NOT NULL, -- When the reward window opened. An event has none: 0.
    time BIGINT NOT NULL,
    active BOOLEAN NOT NULL,
    trials DOUBLE PRECISION NOT NULL,
    reward DOUBLE PRECISION, -- As sent.
    slot BIGINT NOT NULL DEFAULT 0, -- The one that earned it.
    PRIMARY KEY (id, bandit)
) {clustered};
CREATE INDEX pgts_pending_due ON pgts_pending (bandit, opened);

CREATE TABLE pgts_log (
    bandit BIGINT NOT NULL,
    number BIGINT NOT NULL, -- Counts from 1, without gaps.
    id TEXT NOT NULL,
    time BIGINT NOT NULL,
    external BOOLEAN NOT NULL,
    active BOOLEAN NOT NULL,
    rewarded BOOLEAN NOT NULL,
    trials DOUBLE PRECISION NOT NULL,
    successes DOUBLE PRECISION NOT NULL, -- The reward, with its range mapped to 0 to 1.
    slot BIGINT NOT NULL,
    PRIMARY KEY (bandit, number)
) {clustered};
CREATE INDEX pgts_log_time ON pgts_log (bandit, time, number);

-- The log's sums over short periods, for the dashboard.
CREATE TABLE pgts_traffic (
    bandit BIGINT NOT NULL,
    time BIGINT NOT NULL,
    trials DOUBLE PRECISION NOT NULL,
    successes DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (bandit, time)
) {clustered};

CREATE TABLE pgts_checkpoints (
    bandit BIGINT NOT NULL,
    id BIGINT NOT NULL,
    time BIGINT NOT NULL,
    cause TEXT NOT NULL,
    number BIGINT NOT NULL, -- Learning goes on after this number of the log.
    latest BIGINT, -- The time of the latest event that the model has learnt.
    learned DOUBLE PRECISION NOT NULL,
    ancestor BOOLEAN NOT NULL, -- Whether today's model descends from it. Recovery starts from the newest such.
    PRIMARY KEY (bandit, id)
) {clustered};

CREATE TABLE pgts_model_files (
    bandit BIGINT NOT NULL,
    id BIGINT NOT NULL, -- The checkpoint's.
    content BYTEA NOT NULL,
    PRIMARY KEY (bandit, id)
);

CREATE TABLE pgts_retractions (
    bandit BIGINT NOT NULL,
    since BIGINT NOT NULL,
    until BIGINT NOT NULL,
    PRIMARY KEY (bandit, since, until)
) {clustered};
