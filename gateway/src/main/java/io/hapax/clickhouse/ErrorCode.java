package io.hapax.clickhouse;

/** The errors that the gateway raises itself, under ClickHouse's codes so that clients' handling applies. */
public enum ErrorCode {
    NUMBER_OF_COLUMNS_DOESNT_MATCH(20, 400),
    BAD_ARGUMENTS(36, 400),
    NOT_IMPLEMENTED(48, 501),
    LOGICAL_ERROR(49, 500),
    TABLE_ALREADY_EXISTS(57, 400),
    UNKNOWN_TABLE(60, 404),
    SYNTAX_ERROR(62, 400),
    READONLY(164, 500),
    TOO_MANY_SIMULTANEOUS_QUERIES(202, 503),
    NETWORK_ERROR(210, 503),
    QUERY_WITH_SAME_ID_IS_ALREADY_RUNNING(216, 500),
    TABLE_IS_READ_ONLY(242, 503),
    CANNOT_DECOMPRESS(271, 400),
    LIMIT_EXCEEDED(290, 413),
    VALUE_IS_OUT_OF_RANGE_OF_DATA_TYPE(321, 400),
    UNFINISHED(341, 500),
    SESSION_IS_LOCKED(373, 500),
    QUERY_IS_PROHIBITED(392, 400),
    ACCESS_DENIED(497, 403),
    AUTHENTICATION_FAILED(516, 403);

    private final int code;
    private final int status;

    ErrorCode(int code, int status) {
        this.code = code;
        this.status = status;
    }

    /** An error in ClickHouse's form. The reason has no full stop. */
    public ClickHouseException because(String reason) {
        return new ClickHouseException(
                code, status, "Code: " + code + ". DB::Exception: Hapax: " + reason + ". (" + name() + ")");
    }
}
