-- Bots, carapaces, providers and the like that do not come from files.
CREATE TABLE definitions (
    kind text NOT NULL,
    id text NOT NULL,
    body jsonb NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (kind, id)
);

ALTER TABLE channels ADD COLUMN config jsonb NOT NULL DEFAULT '{}', ADD COLUMN sections int NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN memo jsonb NOT NULL DEFAULT '{}', ADD COLUMN archived int NOT NULL DEFAULT 0;

-- Further client ids by which an integration reaches a channel.
CREATE TABLE channel_integrations (
    client_id text PRIMARY KEY,
    channel_id uuid NOT NULL REFERENCES channels ON DELETE CASCADE,
    integration_type text NOT NULL,
    dispatch_config jsonb,
    display_name text
);
CREATE INDEX ON channel_integrations (channel_id);

-- A stretch of a session that has left the prompt: messages first_seq to last_seq.
CREATE TABLE sections (
    channel_id uuid NOT NULL REFERENCES channels ON DELETE CASCADE,
    sequence int NOT NULL,
    session_id uuid NOT NULL REFERENCES sessions ON DELETE CASCADE,
    first_seq int NOT NULL,
    last_seq int NOT NULL,
    title text NOT NULL,
    summary text NOT NULL,
    tags text[] NOT NULL,
    message_count int NOT NULL,
    period_start timestamptz NOT NULL,
    period_end timestamptz NOT NULL,
    PRIMARY KEY (channel_id, sequence),
    UNIQUE (session_id, first_seq)
);

-- What a section said, a message at a time, for search.
CREATE TABLE section_lines (
    channel_id uuid NOT NULL,
    sequence int NOT NULL,
    seq int NOT NULL,
    text text NOT NULL,
    words tsvector NOT NULL GENERATED ALWAYS AS (to_tsvector('english', left(text, 100000))) STORED,
    PRIMARY KEY (channel_id, sequence, seq),
    FOREIGN KEY (channel_id, sequence) REFERENCES sections ON DELETE CASCADE
);
CREATE INDEX ON section_lines USING gin (words);
