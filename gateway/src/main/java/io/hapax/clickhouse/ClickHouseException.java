package io.hapax.clickhouse;

import java.io.IOException;

/** A complete error reply from ClickHouse: the statement has ended, though it may have had effects. */
public final class ClickHouseException extends IOException implements ClickHouseError {
    private static final long serialVersionUID = 1;

    private final int code;
    private final int status;

    /** @param message the whole text, from {@code Code: } on */
    public ClickHouseException(int code, int status, String message) {
        super(message);
        this.code = code;
        this.status = status;
    }

    @Override
    public int code() {
        return code;
    }

    @Override
    public int status() {
        return status;
    }

    @Override
    public String getMessage() {
        return String.valueOf(super.getMessage());
    }
}
