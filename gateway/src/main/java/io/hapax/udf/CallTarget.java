package io.hapax.udf;

/**
 * What the rows of one call to the gateway have in common.
 *
 * @param table as the SQL wrote it
 * @param keyType in ClickHouse's binary encoding of types, as hex; empty where the argument is an id
 */
record CallTarget(String table, String keyType) {}
