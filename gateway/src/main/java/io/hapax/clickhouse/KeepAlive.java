package io.hapax.clickhouse;

import java.util.concurrent.TimeUnit;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * How long a connection may be reused. Near the end of its own limit, a server may close it under a request, whose outcome is
 * then unknown.
 */
final class KeepAlive {
    static final String HEADER = "Keep-Alive";

    /** Also leaves a request most of ClickHouse's 30 s to produce its first bytes. */
    private static final long MAX_IDLE_NANOS = TimeUnit.SECONDS.toNanos(5);

    private static final Pattern TIMEOUT = Pattern.compile("timeout=(\\d{1,9})");

    private KeepAlive() {}

    /** Half the server's time, counted from a reply's headers. The server starts counting only after them. */
    static long deadlineNanos(@Nullable String header) {
        Matcher timeout = TIMEOUT.matcher(String.valueOf(header));
        long half = timeout.find() ? TimeUnit.SECONDS.toNanos(Long.parseLong(timeout.group(1))) / 2 : MAX_IDLE_NANOS;
        return System.nanoTime() + Math.min(half, MAX_IDLE_NANOS);
    }
}
