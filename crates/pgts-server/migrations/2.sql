-- Only adds, with constant defaults, so it takes a moment however long the log is.

-- Every replica raises `alive` each second. The newest decision shows when an older release was up.
ALTER TABLE pgts_lease ADD COLUMN alive BIGINT NOT NULL DEFAULT 0;
ALTER TABLE pgts_lease ADD COLUMN keys_changed BIGINT NOT NULL DEFAULT 0; -- Rises with every change of the keys.
UPDATE pgts_lease SET alive = COALESCE((SELECT MAX(opened) FROM pgts_pending), 0);

-- Times in which no replica could store a reward. They do not count against a window.
CREATE TABLE pgts_outages (
    since BIGINT PRIMARY KEY,
    until BIGINT NOT NULL
);

ALTER TABLE pgts_bandits ADD COLUMN refused BIGINT NOT NULL DEFAULT 0; -- Rewards that were not valid.
ALTER TABLE pgts_bandits ADD COLUMN waiting_rewards BIGINT NOT NULL DEFAULT 0; -- Its rows in pgts_waiting_rewards.
ALTER TABLE pgts_bandits ADD COLUMN catalog BIGINT NOT NULL DEFAULT 0; -- Today's version. 0 is none.
ALTER TABLE pgts_bandits ADD COLUMN last_decision BIGINT; -- When a decision or an event was last stored.
UPDATE pgts_bandits SET last_decision = COALESCE(
    (SELECT MAX(opened) FROM pgts_pending p WHERE p.bandit = pgts_bandits.id AND opened > 0),
    (SELECT MAX(time) FROM pgts_log l WHERE l.bandit = pgts_bandits.id)
);

ALTER TABLE pgts_models ADD COLUMN replaced BIGINT NOT NULL DEFAULT 0; -- When the pool was last published whole.

-- Why a stage of learning has stopped. Whoever gets the stage going again deletes its row.
CREATE TABLE pgts_failures (
    bandit BIGINT NOT NULL,
    stage TEXT NOT NULL,
    cause TEXT NOT NULL,
    PRIMARY KEY (bandit, stage)
) {clustered};

-- Lists of arms that decisions refer to. Those put by an operator count up from 1. A list that the
-- decisions of a batch share is stored here too, under a negative hash of its text.
CREATE TABLE pgts_catalogs (
    bandit BIGINT NOT NULL,
    version BIGINT NOT NULL,
    used BIGINT NOT NULL, -- About when a decision last referred to it.
    arms TEXT NOT NULL,
    PRIMARY KEY (bandit, version)
);
CREATE INDEX pgts_catalogs_used ON pgts_catalogs (bandit, used);

ALTER TABLE pgts_decisions ADD COLUMN catalog BIGINT; -- Where its arms without features are described.
ALTER TABLE pgts_decisions ADD COLUMN assignment TEXT; -- Its group, unit and holdout.

ALTER TABLE pgts_pending ADD COLUMN arrived BIGINT; -- When the first reward came.
ALTER TABLE pgts_pending ADD COLUMN reward_ids TEXT; -- The ids of the rewards that were counted.
ALTER TABLE pgts_pending ADD COLUMN successes DOUBLE PRECISION; -- How many of an event's amounts were above 0.

-- For amounts, `successes` counts those above 0.
ALTER TABLE pgts_log ADD COLUMN total DOUBLE PRECISION; -- The reward in the user's unit.
ALTER TABLE pgts_log ADD COLUMN arrived BIGINT;
ALTER TABLE pgts_log ADD COLUMN reward_ids TEXT;

-- Rewards from a batch that came before their decision.
CREATE TABLE pgts_waiting_rewards (
    bandit BIGINT NOT NULL,
    decision TEXT NOT NULL,
    id TEXT NOT NULL, -- Empty if it has none.
    stored BIGINT NOT NULL,
    reward TEXT NOT NULL,
    PRIMARY KEY (decision, bandit, id)
) {clustered};
CREATE INDEX pgts_waiting_rewards_age ON pgts_waiting_rewards (bandit, stored);

-- In the user's unit. Rows from before this version have none.
ALTER TABLE pgts_traffic ADD COLUMN total DOUBLE PRECISION;
ALTER TABLE pgts_traffic ADD COLUMN squares DOUBLE PRECISION;
ALTER TABLE pgts_traffic ADD COLUMN rewarded DOUBLE PRECISION;

-- What became of each minute's rewards, for an hour.
CREATE TABLE pgts_receipts (
    bandit BIGINT NOT NULL,
    time BIGINT NOT NULL,
    rewards BIGINT NOT NULL,
    late BIGINT NOT NULL,
    unmatched BIGINT NOT NULL,
    refused BIGINT NOT NULL,
    PRIMARY KEY (bandit, time)
) {clustered};

-- The sums behind the lift, from the first holdout on. Whoever changes them or their units locks this row.
CREATE TABLE pgts_lifts (
    bandit BIGINT PRIMARY KEY,
    run BIGINT NOT NULL, -- Rises when a retraction makes the count start again.
    number BIGINT NOT NULL, -- How far into the log it has counted.
    sums TEXT NOT NULL
);

CREATE TABLE pgts_units (
    bandit BIGINT NOT NULL,
    unit BIGINT NOT NULL, -- A hash of the unit, its group and the holdout.
    run BIGINT NOT NULL, -- A row of an earlier run counts as absent.
    time BIGINT NOT NULL, -- Of its latest decision.
    decisions DOUBLE PRECISION NOT NULL,
    total DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (unit, bandit)
) {clustered};
CREATE INDEX pgts_units_age ON pgts_units (bandit, time);

-- The sets of arms that have been offered together.
CREATE TABLE pgts_tests (
    bandit BIGINT NOT NULL,
    id BIGINT NOT NULL, -- A hash of the arms' ids.
    earliest BIGINT NOT NULL,
    latest BIGINT NOT NULL,
    decisions BIGINT NOT NULL,
    words TEXT NOT NULL, -- The arms' ids in lower case, to search.
    arms TEXT NOT NULL,
    PRIMARY KEY (id, bandit)
);
CREATE INDEX pgts_tests_age ON pgts_tests (bandit, latest);

-- Features that requests had and the model did not know, or the reverse.
CREATE TABLE pgts_skew (
    bandit BIGINT NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL, -- JSON, since PostgreSQL's text cannot hold every character.
    requests BIGINT NOT NULL,
    latest BIGINT NOT NULL,
    PRIMARY KEY (bandit, kind, name)
) {clustered};

CREATE TABLE pgts_keys (
    id TEXT PRIMARY KEY,
    hash BYTEA NOT NULL, -- SHA-256. A key is 256 random bits, so a slow hash would add nothing.
    role TEXT NOT NULL,
    bandits TEXT, -- The names that it is limited to.
    label TEXT NOT NULL,
    created BIGINT NOT NULL,
    revoked BIGINT
);

-- Who changed what. It outlasts the bandit and the key.
CREATE TABLE pgts_audit (
    time BIGINT NOT NULL,
    key TEXT NOT NULL,
    bandit TEXT,
    action TEXT NOT NULL,
    detail TEXT NOT NULL
);
CREATE INDEX pgts_audit_time ON pgts_audit (time);
