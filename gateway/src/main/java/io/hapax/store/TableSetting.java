package io.hapax.store;

/** A setting that a guard relies on, as it stands on the guarded table or on the target of one of its views. */
public record TableSetting(String table, String name, long value) {}
