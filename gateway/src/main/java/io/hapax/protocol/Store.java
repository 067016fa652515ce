package io.hapax.protocol;

/** The ports through which one table's writer reaches ClickHouse. Every call blocks, and one that throws may still take effect later. */
public record Store(SessionBackend sessions, TableBackend table, ViewBackend views, CheckpointStore checkpoints) {}
