package io.hapax.api;

import io.hapax.clickhouse.ClickHouseException;
import java.util.Set;

/** ClickHouse's own error, to be passed on as it came. */
public final class RefusedException extends GuardException {
    private static final long serialVersionUID = 1;

    /** ClickHouse's code for a request that cannot be carried out as it was made. */
    public static final int BAD_ARGUMENTS = 36;

    /** Read-only, too many queries, no connection, no space, too many parts, cannot schedule. */
    private static final Set<Integer> SERVER_CONDITIONS = Set.of(164, 202, 203, 242, 243, 252, 439);

    private final int code;
    private final int status;

    public RefusedException(int code, int status, String message) {
        super(message, null);
        this.code = code;
        this.status = status;
    }

    public static RefusedException of(ClickHouseException error) {
        return new RefusedException(error.code(), error.status(), error.getMessage());
    }

    /** ClickHouse's error code. */
    public int code() {
        return code;
    }

    /** The HTTP status. */
    public int status() {
        return status;
    }

    /** Whether other rows might have been accepted in place of these. */
    public boolean mayBlameRows() {
        // The code for too many parts in the table also stands for too many partitions in one insert.
        return !SERVER_CONDITIONS.contains(code) || getMessage().contains("Too many partitions");
    }
}
