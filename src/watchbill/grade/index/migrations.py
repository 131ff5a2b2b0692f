"""The schema, as numbered steps. A released step never changes; SQLite's `user_version` counts those applied."""

MIGRATIONS = [
    """
    -- Times are seconds since the epoch. `node` is empty for this machine's own sessions.
    -- A row that is not `listed` is no session (subagents whose parent is missing), but its tokens count.
    -- Nor is a second copy of a session (an export, or another machine's), which has no tokens.
    create table sessions (
        pk integer primary key, node text not null default '', harness text not null, id text not null,
        listed integer not null, path text not null, model text, cwd text, repo text not null, title text not null,
        started_at real, ended_at real, verdict text not null, partial integer not null, inherited integer not null,
        claims_success integer not null, unbacked_claims integer not null, score real not null,
        tokens_partial integer not null, subagents integer not null,
        unique (id, harness, node)
    );
    -- The rows are wide, so these hold all that is needed to count, find and order sessions.
    create index sessions_by_start on sessions (started_at desc, id, harness) where listed;
    create index sessions_by_name on sessions (id, harness, node, listed) where listed;
    create index sessions_by_verdict on sessions (verdict, unbacked_claims, listed) where listed;

    -- What each session was graded from, and what was skipped in it, if anything.
    create table gradings (
        session integer primary key references sessions on delete cascade,
        version text not null, family blob not null, skipped blob
    );
    create index damaged on gradings (session) where skipped not null;

    -- The redacted assessment and the handoff's notes as JSON, and every model call, so that costs follow prices when
    -- the files are gone.
    create table details (
        session integer primary key references sessions on delete cascade,
        assessment blob not null, calls blob not null, notes blob not null
    );

    -- A hash of each call's key: it finds the sessions that may repeat each other's calls.
    create table call_keys (hash integer, session integer, primary key (hash, session)) without rowid;
    -- The sessions that have had a hash in common with another. Of the rest, only new calls need to be looked up.
    create table sharers (session integer primary key);

    -- The calls that count for a session, by quarter of an hour, which any time zone's days are made of.
    create table spend (
        session integer references sessions on delete cascade, time integer, model text, attempt text,
        input integer not null, output integer not null, cache_read integer not null, cache_write integer not null,
        cost_usd real, unpriced_tokens integer not null,
        primary key (session, time, model, attempt)
    ) without rowid;

    create table attempts (
        session integer references sessions on delete cascade, id text, task_class text not null,
        started_at real not null, verdict text not null, inherited integer not null, changed_code integer not null,
        unbacked_claims integer not null, checked integer not null,
        primary key (session, id)
    ) without rowid;

    create table touches (
        session integer references sessions on delete cascade, path text,
        action text not null, count integer not null, time real not null,
        primary key (session, path)
    ) without rowid;

    create table commits (
        session integer not null references sessions on delete cascade, kind text not null, sha text not null,
        verdict text not null, skipped_hooks integer not null, time real not null
    );
    create index commits_by_session on commits (session);

    -- The files that scans have found, and the transcripts in them. A transcript's `owner` is its parent, or itself.
    create table files (
        path text primary key, stamp text not null, harness text not null, problem text not null
    ) without rowid;
    create index problems on files (problem) where problem != '';
    create table sources (
        path text not null references files on delete cascade, harness text not null, id text not null,
        owner text not null, source blob not null
    );
    create index sources_by_path on sources (path);
    create index sources_by_id on sources (id);
    create index sources_by_owner on sources (owner, harness);

    create table roots (path text primary key) without rowid;
    create table facts (name text primary key, value text not null) without rowid;
    """,
]
