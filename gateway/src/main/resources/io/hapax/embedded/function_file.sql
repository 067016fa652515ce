-- No grant covers the built-in file() in `clickhouse local`. A function of the same name is found first. SQL can
-- neither create nor drop one, but the engine loads it from this file.
CREATE FUNCTION file AS (path) -> toString(throwIf(1, 'The embedded ClickHouse does not read files of its host'))
