CREATE TABLE channels (
    id uuid PRIMARY KEY,
    client_id text UNIQUE,
    name text NOT NULL,
    bot_id text NOT NULL,
    active_session_id uuid NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE sessions (
    id uuid PRIMARY KEY,
    channel_id uuid NOT NULL REFERENCES channels ON DELETE CASCADE,
    -- Messages before this one no longer fit the model's window. They stay in the log.
    watermark int NOT NULL DEFAULT 1,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON sessions (channel_id);

CREATE TABLE turns (
    id uuid PRIMARY KEY,
    position bigint GENERATED ALWAYS AS IDENTITY,
    channel_id uuid NOT NULL REFERENCES channels ON DELETE CASCADE,
    session_id uuid NOT NULL REFERENCES sessions ON DELETE CASCADE,
    request jsonb NOT NULL,
    status text NOT NULL DEFAULT 'queued' CHECK (status IN ('queued', 'running', 'done', 'failed', 'cancelled')),
    -- The key of the advisory lock that the owning process holds for as long as it lives.
    owner bigint NOT NULL,
    expires_at timestamptz NOT NULL,
    -- Rises with each change of owner. Every append names the epoch that it believes in.
    epoch int NOT NULL DEFAULT 1,
    cancel_requested boolean NOT NULL DEFAULT false,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON turns (session_id);
CREATE INDEX turns_open ON turns (channel_id, position) WHERE status IN ('queued', 'running');
CREATE UNIQUE INDEX turns_one_running ON turns (session_id) WHERE status = 'running';

CREATE TABLE messages (
    session_id uuid NOT NULL REFERENCES sessions ON DELETE CASCADE,
    seq int NOT NULL,
    turn_id uuid NOT NULL,
    body jsonb NOT NULL,
    created_at timestamptz NOT NULL,
    PRIMARY KEY (session_id, seq)
);
