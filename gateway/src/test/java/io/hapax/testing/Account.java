package io.hapax.testing;

import java.util.Locale;

/** The restricted accounts of every {@link TestEngine}. Their grants are on the database {@value #DATABASE}. */
public enum Account {
    /** Everything in the database, ALTER included, and temporary tables. */
    OWNER,
    /** INSERT alone. */
    INSERTER,
    /** INSERT(id, value) on the table {@code columns} alone. */
    COLUMN_INSERTER,
    /** INSERT on the table {@code granted} alone. */
    TABLE_INSERTER,
    /** SELECT alone. */
    SELECTOR,
    /** SELECT and INSERT, but its profile sets {@code readonly=1}. */
    READ_ONLY,
    /** SELECT and INSERT; its profile sets {@code format_csv_delimiter=';'} and {@code date_time_input_format='basic'}. */
    SEMICOLONS,
    /** SELECT and INSERT; its profile fixes {@code max_partitions_per_insert_block} at 2. */
    CONSTRAINED,
    /** SELECT and INSERT, with a quota of two inserts in the engine's lifetime. */
    RATIONED,
    /** SELECT and INSERT; the database is its default one. */
    AT_HOME,
    /** SELECT and INSERT, without a password, from 127.0.0.1 only. */
    LOOPBACK_ONLY,
    /** SELECT and INSERT, from an address that no test has. */
    ELSEWHERE_ONLY,
    /** SELECT, with the row policy {@code k = 1} on the table {@code policed}, and another on {@code tenants}. */
    POLICED,
    /** Can log in, and no more. */
    NOBODY;

    public static final String DATABASE = "access";

    public String user() {
        return name().toLowerCase(Locale.ROOT);
    }

    public String password() {
        return this == LOOPBACK_ONLY ? "" : user() + "-secret";
    }
}
