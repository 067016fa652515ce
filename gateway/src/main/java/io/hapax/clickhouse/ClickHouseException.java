package io.hapax.clickhouse;

import java.io.IOException;

/** A complete error reply from ClickHouse: the statement has ended, though it may have had effects. */
public final class ClickHouseException extends IOException {
    private static final long serialVersionUID = 1;

    private final int code;
    private final int status;

    /** @param message the whole text, from {@code Code: } on */
    public ClickHouseException(int code, int status, String message) {
        super(message);
        this.code = code;
        this.status = status;
    }

    /** ClickHouse's error code. */
    public int code() {
        return code;
    }

    /** The HTTP status; 500 where the error followed a 200. */
    public int status() {
        return status;
    }

    @Override
    public String getMessage() {
        return String.valueOf(super.getMessage());
    }
}
