-- No foreign keys: what a deleted channel cost still counts.
CREATE TABLE trace_events (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    correlation_id uuid NOT NULL,
    session_id uuid NOT NULL,
    channel_id uuid NOT NULL,
    bot_id text NOT NULL,
    client_id text,
    event_type text NOT NULL,
    event_name text,
    count int,
    data jsonb NOT NULL,
    duration_ms int,
    created_at timestamptz NOT NULL
);
CREATE INDEX ON trace_events (correlation_id);
CREATE INDEX ON trace_events (event_type, created_at) WHERE event_type IN ('turn', 'token_usage', 'tool_call');

-- Messages name these by id, so that reading history reads no images.
CREATE TABLE attachments (
    id uuid PRIMARY KEY,
    channel_id uuid NOT NULL REFERENCES channels ON DELETE CASCADE,
    name text NOT NULL,
    mime_type text NOT NULL,
    data bytea NOT NULL
);
CREATE INDEX ON attachments (channel_id);

-- For clients that send their whole history each time: the hash of what such a client has seen of a channel.
CREATE TABLE resent_histories (
    digest bytea PRIMARY KEY,
    channel_id uuid NOT NULL REFERENCES channels ON DELETE CASCADE
);
CREATE INDEX ON resent_histories (channel_id);
