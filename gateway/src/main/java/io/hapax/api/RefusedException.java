package io.hapax.api;

import io.hapax.clickhouse.ClickHouseError;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;

/** ClickHouse's own error, to be passed on as it came. */
public final class RefusedException extends GuardException implements ClickHouseError {
    private static final long serialVersionUID = 1;

    private final int code;
    private final int status;

    public RefusedException(int code, int status, String message) {
        super(message, null);
        this.code = code;
        this.status = status;
    }

    /** For a request that cannot be carried out as it was made. */
    public static RefusedException badArguments(int status, String message) {
        return new RefusedException(ErrorCode.BAD_ARGUMENTS.code(), status, message);
    }

    public static RefusedException of(ClickHouseException error) {
        return new RefusedException(error.code(), error.status(), error.getMessage());
    }

    @Override
    public int code() {
        return code;
    }

    @Override
    public int status() {
        return status;
    }

    /**
     * Whether the commit's own rows are certainly at fault, so that they may be set aside. A view can fail with any error,
     * and the table may have stored the rows all the same.
     */
    public boolean isCausedByRows() {
        String message = getMessage();
        if (is(ErrorCode.BAD_ARGUMENTS, ErrorCode.LIMIT_EXCEEDED, ErrorCode.VALUE_IS_OUT_OF_RANGE_OF_DATA_TYPE)
                && message.startsWith("Code: " + code + ". DB::Exception: Hapax: ")) {
            // A primary-key table refused a value.
            return !message.contains("has run out of ids");
        }
        return isBadValue() && !message.contains("while pushing to view") && !message.contains("\nHapax: ");
    }
}
