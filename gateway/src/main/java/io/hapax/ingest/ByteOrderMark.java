package io.hapax.ingest;

import static java.nio.charset.StandardCharsets.UTF_16BE;
import static java.nio.charset.StandardCharsets.UTF_16LE;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import java.util.Arrays;
import java.util.List;
import java.util.regex.Pattern;

/** Windows programs start text with this mark. Some ClickHouse releases store it in the first value, which changes the key. */
final class ByteOrderMark {
    /** How much of the start of a text the methods here read. */
    static final int LOOKAHEAD_BYTES = 1 << 10;

    private static final byte[] UTF_8_MARK = "\uFEFF".getBytes(UTF_8);
    private static final Pattern TEXT_FORMAT = Pattern.compile(
            "(?i)(CSV|TSV|TabSeparated|Custom|Template|JSON|NDJSON|RawWith).*|Raw|TSKV|Values|LineAsString|Regexp");

    /** The mark alone might be the start of a binary value. */
    private static final Pattern UTF_16_TEXT = Pattern.compile("(?s)\uFEFF([\\t -~]{3}|.*\\n)");

    private ByteOrderMark() {}

    /** Where the rows start. Throws for text in UTF-16, which ClickHouse would store as garbage. */
    static int skip(String format, byte[] bytes, int from, int to) throws ClickHouseException {
        if (from == to
                || (bytes[from] & 0xFF) < 0xEF
                || !TEXT_FORMAT.matcher(format).matches()) {
            return from;
        }
        for (var encoding : List.of(UTF_16LE, UTF_16BE)) {
            String start = new String(bytes, from, Math.min(to - from, LOOKAHEAD_BYTES), encoding);
            if (UTF_16_TEXT.matcher(start).lookingAt()) {
                throw ErrorCode.BAD_ARGUMENTS.because("the rows are in UTF-16, and ClickHouse reads only UTF-8;"
                        + " save the file as UTF-8, or convert it with iconv -f UTF-16 -t UTF-8");
            }
        }
        int end = Math.min(to, from + UTF_8_MARK.length);
        return Arrays.equals(bytes, from, end, UTF_8_MARK, 0, UTF_8_MARK.length) ? end : from;
    }
}
