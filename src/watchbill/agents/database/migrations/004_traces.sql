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
    duration_ms bigint,
    created_at timestamptz NOT NULL
);
CREATE INDEX ON trace_events (correlation_id);
CREATE INDEX ON trace_events (event_type, created_at) WHERE event_type IN ('turn', 'token_usage', 'tool_call');

-- Sums for each day in UTC. They outlast the events, and spare a report from reading them all.
CREATE TABLE usage_days (
    day date,
    channel_id uuid,
    bot_id text,
    model text,
    provider text,
    calls bigint NOT NULL,
    priced_calls bigint NOT NULL,
    cost numeric NOT NULL,
    prompt_tokens bigint NOT NULL,
    completion_tokens bigint NOT NULL,
    cached_tokens bigint NOT NULL,
    cache_write_tokens bigint NOT NULL,
    PRIMARY KEY (day, channel_id, bot_id, model, provider)
);

-- What one `token_usage` event adds to its day.
CREATE FUNCTION usage_of(created_at timestamptz, channel_id uuid, bot_id text, data jsonb) RETURNS SETOF usage_days
LANGUAGE sql IMMUTABLE AS $$
    SELECT (created_at AT TIME ZONE 'utc')::date, channel_id, bot_id, left(coalesce(data ->> 'model', ''), 500),
        coalesce(data ->> 'provider_id', ''), 1::bigint, (data ->> 'response_cost' IS NOT NULL)::int::bigint,
        coalesce((data ->> 'response_cost')::numeric, 0), (data -> 'prompt_tokens')::bigint,
        (data -> 'completion_tokens')::bigint, (data -> 'cached_tokens')::bigint, (data -> 'cache_write_tokens')::bigint
$$;

-- Rows are locked in one order, so that two workers cannot deadlock.
CREATE FUNCTION add_usage() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO watchbill.usage_days AS was
    SELECT day, usage.channel_id, usage.bot_id, model, provider, sum(calls), sum(priced_calls), sum(cost),
        sum(prompt_tokens), sum(completion_tokens), sum(cached_tokens), sum(cache_write_tokens)
    FROM added, watchbill.usage_of(created_at, added.channel_id, added.bot_id, data) usage
    WHERE event_type = 'token_usage' GROUP BY 1, 2, 3, 4, 5 ORDER BY 1, 2, 3, 4, 5
    ON CONFLICT (day, channel_id, bot_id, model, provider) DO UPDATE SET
        calls = was.calls + excluded.calls,
        priced_calls = was.priced_calls + excluded.priced_calls,
        cost = was.cost + excluded.cost,
        prompt_tokens = was.prompt_tokens + excluded.prompt_tokens,
        completion_tokens = was.completion_tokens + excluded.completion_tokens,
        cached_tokens = was.cached_tokens + excluded.cached_tokens,
        cache_write_tokens = was.cache_write_tokens + excluded.cache_write_tokens;
    RETURN NULL;
END $$;
CREATE TRIGGER add_usage AFTER INSERT ON trace_events REFERENCING NEW TABLE AS added EXECUTE FUNCTION add_usage();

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
