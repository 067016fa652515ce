package io.hapax.protocol;

/** ClickHouse, as one table's writer sees it. Every call blocks, and one that throws may still take effect later. */
public record Store(SessionBackend sessions, TableBackend table, ViewBackend views, CheckpointStore checkpoints) {}
