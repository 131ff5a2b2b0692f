-- What has been spent, with the estimates of calls in flight.
CREATE TABLE spending (
    -- 'bot' or 'model', with its name; or 'all' or 'unattended', with ''.
    scope text NOT NULL,
    name text NOT NULL,
    -- A day, a month, or 'run:' and a run's id.
    span text NOT NULL,
    usd numeric(24, 12) NOT NULL,
    tokens bigint NOT NULL,
    unpriced_tokens bigint NOT NULL,
    PRIMARY KEY (scope, name, span)
);
