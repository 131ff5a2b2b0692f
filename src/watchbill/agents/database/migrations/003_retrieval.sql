-- The search index. All of it can be rebuilt from the documents and files that it describes.

CREATE TABLE documents (
    -- A hash of scope and key.
    id bigint PRIMARY KEY,
    -- The folder that holds the file, or '' for a skill or a tool.
    scope text NOT NULL,
    key text NOT NULL,
    digest bigint NOT NULL,
    passages int NOT NULL,
    -- How many words its passages have in all.
    length int NOT NULL,
    -- The model that has embedded every one of its passages, if any has.
    embedded_by text
);
CREATE INDEX ON documents (scope);

CREATE TABLE passages (
    -- A hash of the document's id and the content, so a passage that an edit leaves alone keeps its vector.
    id bigint PRIMARY KEY,
    document_id bigint NOT NULL REFERENCES documents ON DELETE CASCADE,
    length int NOT NULL,
    -- Its own words, and one that stands for its document's scope.
    words tsvector NOT NULL,
    title text NOT NULL,
    heading text NOT NULL,
    text text NOT NULL
);
ALTER TABLE passages ALTER words SET STORAGE MAIN;
CREATE INDEX ON passages (document_id);
CREATE INDEX ON passages USING gin (words) WITH (gin_pending_list_limit = 256);

-- An HNSW index needs a fixed width, so each model gets a partial one when it first stores a vector.
CREATE TABLE embeddings (
    passage_id bigint PRIMARY KEY REFERENCES passages ON DELETE CASCADE,
    document_id bigint NOT NULL,
    model text NOT NULL,
    vector halfvec NOT NULL
);
ALTER TABLE embeddings ALTER vector SET STORAGE MAIN;
CREATE INDEX ON embeddings (document_id);
