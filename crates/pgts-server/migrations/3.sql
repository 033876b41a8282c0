-- Only adds, and reads no decision, so it takes a moment however long the log is.

-- Tells a bandit from any other of its name, here or in another database. It is below 2^53, for JSON.
ALTER TABLE pgts_bandits ADD COLUMN instance BIGINT NOT NULL DEFAULT 0;
UPDATE pgts_bandits SET instance = id + COALESCE((SELECT MIN(time) FROM pgts_checkpoints WHERE bandit = pgts_bandits.id), 0);

-- When a key stops working, if it does, and about when it was last sent.
ALTER TABLE pgts_keys ADD COLUMN expires BIGINT;
ALTER TABLE pgts_keys ADD COLUMN last_used BIGINT;

-- While a bandit that learns early is paused, its model has the open windows as they were at this time.
ALTER TABLE pgts_bandits ADD COLUMN paused_at BIGINT;
UPDATE pgts_bandits SET paused_at = (SELECT time FROM pgts_models WHERE bandit = pgts_bandits.id) WHERE paused;

ALTER TABLE pgts_checkpoints ADD COLUMN bytes BIGINT NOT NULL DEFAULT 0; -- Of its file.
UPDATE pgts_checkpoints SET bytes = COALESCE((SELECT OCTET_LENGTH(content) FROM pgts_model_files f
    WHERE f.bandit = pgts_checkpoints.bandit AND f.id = pgts_checkpoints.id), 0);

-- Whether it may have learnt events that were retracted later. It is then never gone back to.
ALTER TABLE pgts_checkpoints ADD COLUMN retracted BOOLEAN NOT NULL DEFAULT FALSE;
UPDATE pgts_checkpoints SET retracted = TRUE WHERE NOT ancestor
    AND latest >= (SELECT MIN(since) FROM pgts_retractions r WHERE r.bandit = pgts_checkpoints.bandit);

-- With a base, `arms` holds only what differs from that version, which is whole. Each item is then
-- an arm, or the start and the end of a run of the base's arms.
ALTER TABLE pgts_catalogs ADD COLUMN base BIGINT;
CREATE INDEX pgts_catalogs_base ON pgts_catalogs (bandit, base);

-- The JSON of an event's weight, of the rewards of its other slots, and of whether it had no time.
ALTER TABLE pgts_decisions ADD COLUMN extras TEXT;

-- Tests are listed by their start.
CREATE INDEX pgts_tests_start ON pgts_tests (bandit, earliest);

-- What a decision has earned, as JSON. The older columns sum up the reward of one slot.
ALTER TABLE pgts_pending ADD COLUMN credits TEXT;
ALTER TABLE pgts_pending ADD COLUMN last_shown BIGINT; -- If a sticky decision was shown again.
ALTER TABLE pgts_pending ADD COLUMN delivery BIGINT; -- How long after `opened` the server first heard of a reward.
ALTER TABLE pgts_pending ADD COLUMN arm BIGINT; -- A hash of the first slot's arm, for that arm's delays.
ALTER TABLE pgts_log ADD COLUMN credits TEXT;
ALTER TABLE pgts_log ADD COLUMN last_shown BIGINT;
ALTER TABLE pgts_log ADD COLUMN delivery BIGINT;
ALTER TABLE pgts_log ADD COLUMN arm BIGINT;
ALTER TABLE pgts_log ADD COLUMN opened BIGINT;

-- How long rewards are found to take, if that is longer than decisions would wait otherwise.
ALTER TABLE pgts_bandits ADD COLUMN wait BIGINT NOT NULL DEFAULT 0;
-- When a decision was last stored that had been made long before.
ALTER TABLE pgts_bandits ADD COLUMN backdated BIGINT NOT NULL DEFAULT 0;

-- The entries of the log that have changed, each with the latest amendment that changed it.
CREATE TABLE pgts_amendments (
    bandit BIGINT NOT NULL,
    number BIGINT NOT NULL,
    amendment BIGINT NOT NULL,
    PRIMARY KEY (bandit, number)
) {clustered};
CREATE INDEX pgts_amendments_order ON pgts_amendments (bandit, amendment, number);
ALTER TABLE pgts_bandits ADD COLUMN amended BIGINT NOT NULL DEFAULT 0; -- The latest amendment.
ALTER TABLE pgts_models ADD COLUMN corrected BIGINT NOT NULL DEFAULT 0; -- The latest that the pool has.
ALTER TABLE pgts_checkpoints ADD COLUMN corrected BIGINT NOT NULL DEFAULT 0;

-- The sums behind the lift, as JSON: of each hour, of each day, and of all time, whose length is 0.
-- The last starts from `pgts_lifts.sums`, which no longer changes.
CREATE TABLE pgts_tallies (
    bandit BIGINT NOT NULL,
    length BIGINT NOT NULL,
    start BIGINT NOT NULL,
    sums TEXT NOT NULL,
    PRIMARY KEY (bandit, length, start)
);

-- A unit's key is now a hash of its id alone, and its row says how it was enrolled: at which holdout,
-- in which group, and by which entry of the log. `decisions` and `total` are no longer used.
ALTER TABLE pgts_units ADD COLUMN holdout DOUBLE PRECISION;
ALTER TABLE pgts_units ADD COLUMN is_baseline BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE pgts_units ADD COLUMN first_entry BIGINT NOT NULL DEFAULT 0;

-- What each unit was shown. A sticky decision has a row for each run of showings with no gap longer than the window.
CREATE TABLE pgts_visits (
    unit TEXT NOT NULL,
    bandit BIGINT NOT NULL,
    time BIGINT NOT NULL, -- When the run began.
    id TEXT NOT NULL, -- The decision's.
    request TEXT NOT NULL, -- The caller's own id of the request that it answered again, or empty.
    tag BIGINT NOT NULL, -- A hash of that, since three ids could be too long for PostgreSQL's index.
    decided BIGINT NOT NULL,
    last_shown BIGINT NOT NULL,
    visitor TEXT, -- The first id of a person who has several.
    PRIMARY KEY (unit, bandit, time, id, tag)
) {clustered};
CREATE INDEX pgts_visits_age ON pgts_visits (bandit, decided);
CREATE INDEX pgts_visits_request ON pgts_visits (request) WHERE request <> '';
-- The decisions after this id may be an earlier release's, and still lack their visits.
ALTER TABLE pgts_bandits ADD COLUMN unvisited TEXT;
UPDATE pgts_bandits SET unvisited = '';

-- Every id of a person who has several, with the user's id that names the person.
CREATE TABLE pgts_aliases (
    id TEXT NOT NULL,
    bandit BIGINT NOT NULL,
    person TEXT NOT NULL,
    time BIGINT NOT NULL, -- When it was linked, or last found to have a decision.
    PRIMARY KEY (id, bandit)
) {clustered};
CREATE INDEX pgts_aliases_person ON pgts_aliases (person);
CREATE INDEX pgts_aliases_age ON pgts_aliases (bandit, time);
ALTER TABLE pgts_bandits ADD COLUMN alias_bytes BIGINT NOT NULL DEFAULT 0;

-- Visitors' events that the bandit lists.
CREATE TABLE pgts_events (
    id TEXT NOT NULL,
    bandit BIGINT NOT NULL,
    unit TEXT NOT NULL,
    time BIGINT NOT NULL, -- When it happened.
    name TEXT NOT NULL,
    metric TEXT,
    value DOUBLE PRECISION NOT NULL,
    item TEXT, -- The arm that it names.
    stored BIGINT NOT NULL,
    decision TEXT, -- The one that it rewards.
    fate TEXT NOT NULL,
    loose BOOLEAN NOT NULL, -- Whether it has no decision.
    PRIMARY KEY (id, bandit)
) {clustered};
CREATE INDEX pgts_events_unit ON pgts_events (unit, bandit, time);
CREATE INDEX pgts_events_age ON pgts_events (bandit, loose, time);
ALTER TABLE pgts_bandits ADD COLUMN loose_bytes BIGINT NOT NULL DEFAULT 0;

-- What became of each hour's events, for a day.
CREATE TABLE pgts_arrivals (
    bandit BIGINT NOT NULL,
    time BIGINT NOT NULL,
    name TEXT NOT NULL,
    fate TEXT NOT NULL,
    events BIGINT NOT NULL,
    cause TEXT, -- Of the latest refusal.
    PRIMARY KEY (bandit, time, name, fate)
) {clustered};

-- How many ids requests have named that the catalog lacked.
ALTER TABLE pgts_bandits ADD COLUMN skipped BIGINT NOT NULL DEFAULT 0;

-- What `compare` reads beside the pool, by an arm's key. The learner publishes it, and can make it again.
CREATE TABLE pgts_evidence (
    bandit BIGINT NOT NULL,
    piece BIGINT NOT NULL,
    content BYTEA NOT NULL,
    PRIMARY KEY (bandit, piece)
);
