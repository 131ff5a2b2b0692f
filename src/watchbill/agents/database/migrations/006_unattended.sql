-- Jobs on their way to the queue. A change and the job that it calls for commit together, whoever makes the change.
CREATE TABLE outbox (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    kind text NOT NULL,
    subject uuid NOT NULL,
    -- Jobs of one lane run one at a time, in order. A job without one is a timer.
    lane uuid,
    due timestamptz,
    CHECK ((lane IS NULL) <> (due IS NULL))
);

CREATE FUNCTION enqueue(kind text, subject uuid, lane uuid, due timestamptz DEFAULT NULL) RETURNS void
LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO watchbill.outbox (kind, subject, lane, due) VALUES (kind, subject, lane, due);
    PERFORM pg_notify('watchbill', 'outbox:');
END $$;

CREATE TABLE workers (
    -- The key of the advisory lock that the process holds for as long as it lives.
    owner bigint PRIMARY KEY,
    expires_at timestamptz NOT NULL,
    -- The path of its workspaces, and an id that is kept among them.
    workspaces text NOT NULL
);

CREATE TABLE workflow_runs (
    id uuid PRIMARY KEY,
    workflow_id text NOT NULL,
    channel_id uuid NOT NULL REFERENCES channels ON DELETE CASCADE,
    status text NOT NULL CHECK (status IN ('running', 'awaiting_approval', 'complete', 'failed', 'cancelled')),
    -- Rises with each change. Every change names the revision that it was worked out from.
    revision int NOT NULL,
    -- All else, with the definition as it was when the run began.
    body jsonb NOT NULL,
    created_at timestamptz NOT NULL,
    -- The latest revision that people have been told of.
    announced int
);
CREATE INDEX ON workflow_runs (workflow_id, created_at);
CREATE INDEX ON workflow_runs (channel_id, created_at);

CREATE TABLE tasks (
    id uuid PRIMARY KEY,
    status text NOT NULL CHECK (status IN ('pending', 'running', 'complete', 'failed', 'cancelled', 'active')),
    channel_id uuid NOT NULL REFERENCES channels ON DELETE CASCADE,
    -- The turn of its latest try.
    correlation_id uuid NOT NULL,
    session_id uuid,
    -- The schedule that it is a run of, or the channel whose heartbeat it is.
    schedule_id uuid,
    -- What set it all off: a chat turn, a workflow run, or the first task of a chain.
    root_id uuid NOT NULL,
    work jsonb NOT NULL,
    run_count int NOT NULL,
    result text,
    error text,
    dispatch_error text,
    scheduled_at timestamptz NOT NULL,
    run_at timestamptz,
    completed_at timestamptz,
    created_at timestamptz NOT NULL
);
CREATE INDEX ON tasks (created_at);
CREATE INDEX ON tasks (channel_id, created_at);
CREATE INDEX ON tasks (root_id);
CREATE INDEX ON tasks (schedule_id, created_at) WHERE schedule_id IS NOT NULL;
CREATE INDEX ON tasks (status) WHERE status IN ('pending', 'running', 'active');
CREATE UNIQUE INDEX tasks_no_overlap ON tasks (schedule_id) WHERE status IN ('pending', 'running');

CREATE TABLE heartbeats (
    channel_id uuid PRIMARY KEY REFERENCES channels ON DELETE CASCADE,
    config jsonb NOT NULL,
    next_run_at timestamptz
);
