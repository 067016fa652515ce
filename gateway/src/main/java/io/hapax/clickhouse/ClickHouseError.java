package io.hapax.clickhouse;

import static io.hapax.clickhouse.ErrorCode.ACCESS_DENIED;
import static io.hapax.clickhouse.ErrorCode.AUTHENTICATION_FAILED;
import static io.hapax.clickhouse.ErrorCode.BAD_ARGUMENTS;
import static io.hapax.clickhouse.ErrorCode.CANNOT_SCHEDULE_TASK;
import static io.hapax.clickhouse.ErrorCode.KEEPER_EXCEPTION;
import static io.hapax.clickhouse.ErrorCode.MEMORY_LIMIT_EXCEEDED;
import static io.hapax.clickhouse.ErrorCode.NETWORK_ERROR;
import static io.hapax.clickhouse.ErrorCode.NOT_ENOUGH_SPACE;
import static io.hapax.clickhouse.ErrorCode.NO_FREE_CONNECTION;
import static io.hapax.clickhouse.ErrorCode.QUERY_WAS_CANCELLED;
import static io.hapax.clickhouse.ErrorCode.READONLY;
import static io.hapax.clickhouse.ErrorCode.SETTING_CONSTRAINT_VIOLATION;
import static io.hapax.clickhouse.ErrorCode.SOCKET_TIMEOUT;
import static io.hapax.clickhouse.ErrorCode.SYNTAX_ERROR;
import static io.hapax.clickhouse.ErrorCode.TABLE_IS_READ_ONLY;
import static io.hapax.clickhouse.ErrorCode.TIMEOUT_EXCEEDED;
import static io.hapax.clickhouse.ErrorCode.TOO_MANY_PARTS;
import static io.hapax.clickhouse.ErrorCode.TOO_MANY_SIMULTANEOUS_QUERIES;
import static io.hapax.clickhouse.ErrorCode.UNKNOWN_SETTING;
import static io.hapax.clickhouse.ErrorCode.UNKNOWN_STATUS_OF_INSERT;

import java.util.Arrays;
import java.util.Set;

/** An error with one of ClickHouse's codes. Every decision about what a code means is made here. */
public interface ClickHouseError {
    /** A value cannot be parsed, does not fit its type, or breaks a constraint or a column's expression. */
    Set<Integer> BAD_VALUE_CODES = Set.of(
            6, 25, 26, 27, 32, 33, 38, 41, 53, 69, 70, 72, 117, 128, 130, 131, 153, 190, 306, 321, 349, 376, 395, 407,
            441, 467, 469, 563, 632, 675, 676, 691);

    /** Input is malformed, among other causes. 1001 is any error of a format's library. */
    Set<Integer> BAD_FORMAT_CODES =
            Set.of(7, 8, 9, 10, 13, 15, 20, 36, 42, 43, 44, 50, 62, 271, 344, 723, 728, 748, 1000, 1001);

    int code();

    /** The HTTP status; 500 where the error followed a 200. */
    int status();

    String getMessage();

    default boolean is(ErrorCode... codes) {
        return Arrays.stream(codes).anyMatch(known -> known.code() == code());
    }

    /** 192 to 195 are an unknown user, a wrong or missing password, and an address that is not allowed. */
    default boolean isLoginRefused() {
        return (code() >= 192 && code() <= 195) || is(AUTHENTICATION_FAILED);
    }

    /** There is no such setting, or it does not take the value. */
    default boolean isSettingRefused() {
        return is(UNKNOWN_SETTING, BAD_ARGUMENTS, SETTING_CONSTRAINT_VIOLATION);
    }

    /** The statement was rejected before it could change anything. */
    default boolean neverRan() {
        return is(SYNTAX_ERROR, UNKNOWN_SETTING, READONLY) || isLoginRefused();
    }

    /** The work may still be going on, or may have succeeded. */
    default boolean leavesOutcomeUnknown() {
        return is(TIMEOUT_EXCEEDED, SOCKET_TIMEOUT, NETWORK_ERROR, UNKNOWN_STATUS_OF_INSERT, KEEPER_EXCEPTION);
    }

    /** The same request may succeed later. */
    default boolean isTransient() {
        return leavesOutcomeUnknown()
                || is(TOO_MANY_SIMULTANEOUS_QUERIES, MEMORY_LIMIT_EXCEEDED, TABLE_IS_READ_ONLY, TOO_MANY_PARTS);
    }

    /** A limit, a KILL or a missing grant stopped the query, which says nothing about the rows that it read. */
    default boolean isQueryAborted() {
        return is(
                TIMEOUT_EXCEEDED,
                TOO_MANY_SIMULTANEOUS_QUERIES,
                MEMORY_LIMIT_EXCEEDED,
                QUERY_WAS_CANCELLED,
                ACCESS_DENIED);
    }

    /** The rows are certainly at fault, so they may be set aside. */
    default boolean isBadValue() {
        return BAD_VALUE_CODES.contains(code())
                || (is(TOO_MANY_PARTS) && getMessage().contains("Too many partitions"));
    }

    /** As {@link #isBadValue}, for an insert into a temporary table in memory, where a format's codes have no other cause. */
    default boolean isBadInput() {
        return BAD_VALUE_CODES.contains(code()) || BAD_FORMAT_CODES.contains(code());
    }

    /** The server's condition does not explain the error, so it is worth sending the requests of a commit one by one. */
    default boolean mayBeCausedByRows() {
        return isBadValue()
                || !is(
                        READONLY,
                        TOO_MANY_SIMULTANEOUS_QUERIES,
                        NO_FREE_CONNECTION,
                        TABLE_IS_READ_ONLY,
                        NOT_ENOUGH_SPACE,
                        TOO_MANY_PARTS,
                        CANNOT_SCHEDULE_TASK);
    }
}
