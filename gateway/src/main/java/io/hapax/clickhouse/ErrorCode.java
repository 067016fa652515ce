package io.hapax.clickhouse;

/**
 * The ClickHouse error codes that the gateway reacts to or raises. It raises its own errors under these codes so that
 * clients handle them as they would ClickHouse's.
 */
public enum ErrorCode {
    NUMBER_OF_COLUMNS_DOESNT_MATCH(20, 400),
    BAD_ARGUMENTS(36, 400),
    ILLEGAL_COLUMN(44, 500),
    UNKNOWN_IDENTIFIER(47, 404),
    NOT_IMPLEMENTED(48, 501),
    LOGICAL_ERROR(49, 500),
    TABLE_ALREADY_EXISTS(57, 400),
    UNKNOWN_TABLE(60, 404),
    SYNTAX_ERROR(62, 400),
    UNKNOWN_SETTING(115, 404),
    TIMEOUT_EXCEEDED(159, 408),
    READONLY(164, 500),
    TOO_MANY_SIMULTANEOUS_QUERIES(202, 503),
    NO_FREE_CONNECTION(203, 503),
    SOCKET_TIMEOUT(209, 503),
    NETWORK_ERROR(210, 503),
    QUERY_WITH_SAME_ID_IS_ALREADY_RUNNING(216, 500),
    MEMORY_LIMIT_EXCEEDED(241, 500),
    TABLE_IS_READ_ONLY(242, 503),
    NOT_ENOUGH_SPACE(243, 500),
    TOO_MANY_PARTS(252, 500),
    REPLICA_ALREADY_EXISTS(253, 500),
    CANNOT_DECOMPRESS(271, 400),
    LIMIT_EXCEEDED(290, 413),
    UNKNOWN_STATUS_OF_INSERT(319, 500),
    VALUE_IS_OUT_OF_RANGE_OF_DATA_TYPE(321, 400),
    UNFINISHED(341, 500),
    SUPPORT_IS_DISABLED(344, 500),
    SESSION_NOT_FOUND(372, 500),
    SESSION_IS_LOCKED(373, 500),
    INVALID_SESSION_TIMEOUT(374, 500),
    QUERY_IS_PROHIBITED(392, 400),
    QUERY_WAS_CANCELLED(394, 500),
    CANNOT_SCHEDULE_TASK(439, 503),
    SETTING_CONSTRAINT_VIOLATION(452, 500),
    ACCESS_DENIED(497, 403),
    AUTHENTICATION_FAILED(516, 403),
    KEEPER_EXCEPTION(999, 500);

    private final int code;
    private final int status;

    ErrorCode(int code, int status) {
        this.code = code;
        this.status = status;
    }

    public int code() {
        return code;
    }

    /** An error in ClickHouse's format. The reason has no full stop. */
    public ClickHouseException because(String reason) {
        return new ClickHouseException(
                code, status, "Code: " + code + ". DB::Exception: Hapax: " + reason + ". (" + name() + ")");
    }
}
