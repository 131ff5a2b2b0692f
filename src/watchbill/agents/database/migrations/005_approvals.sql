CREATE TABLE approvals (
    -- Derived from the turn and the call's place in it, so that the turn's next owner finds it.
    id uuid PRIMARY KEY,
    turn_id uuid NOT NULL REFERENCES turns ON DELETE CASCADE,
    channel_id uuid NOT NULL,
    bot_id text NOT NULL,
    tool_name text NOT NULL,
    arguments text NOT NULL,
    reason text NOT NULL,
    status text NOT NULL DEFAULT 'pending' CHECK (status IN ('pending', 'approved', 'denied', 'expired')),
    -- Set just before the call runs. While it is false, the call is known not to have run.
    used boolean NOT NULL DEFAULT false,
    created_at timestamptz NOT NULL DEFAULT now(),
    expires_at timestamptz NOT NULL,
    decided_by text,
    decided_at timestamptz
);
CREATE INDEX ON approvals (turn_id);
CREATE INDEX ON approvals (status, created_at);
