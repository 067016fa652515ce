package io.hapax.scan;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.rows.Batch;
import io.hapax.rows.Keys;
import io.hapax.types.Column;
import io.hapax.types.TableSchema;
import java.time.ZoneId;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;

/** An insert as a client sends it. */
@SuppressWarnings("ArrayRecordComponent") // inserts are never compared
record Insert(String format, List<String> columns, Map<String, String> settings, byte[] body) {
    static Insert of(String format, byte[] body) {
        return new Insert(format, List.of(), Map.of(), body);
    }

    static Insert of(String format, String body) {
        return of(format, body.getBytes(UTF_8));
    }

    /** Ordinary columns, each given as {@code name Type}. */
    static TableSchema schema(List<String> key, String... columns) {
        List<Column> parsed = Arrays.stream(columns)
                .map(column -> column.split(" ", 2))
                .map(parts -> Column.ordinary(parts[0], parts[1]))
                .toList();
        return new TableSchema(parsed, key, ZoneId.of("UTC"));
    }

    Insert under(Map<String, String> changed) {
        return new Insert(format, columns, changed, body);
    }

    Insert under(String setting, String value) {
        return under(Map.of(setting, value));
    }

    Insert into(String... listed) {
        return new Insert(format, List.of(listed), settings, body);
    }

    Insert with(byte[] other) {
        return new Insert(format, columns, settings, other);
    }

    /** Scans the body as it arrives up to each of the cuts, and then to its end. */
    Scanned scan(TableSchema schema, int... cuts) {
        return scanWithin(Integer.MAX_VALUE, schema, cuts);
    }

    /** The same in batches of limited heap. The limit grows for a Native block, as it does in the gateway. */
    Scanned scanWithin(int maxHeapBytes, TableSchema schema, int... cuts) {
        int limit = maxHeapBytes;
        RowScanner scanner = Scanners.open(format, schema, columns, settings);
        var batches = new ArrayList<Batch>();
        int consumed = 0;
        FallbackReason declined = null;
        for (int i = 0; i <= cuts.length && declined == null; i++) {
            int length = (i < cuts.length ? cuts[i] : body.length) - consumed;
            // A fresh array with other bytes on both sides shows up any reading outside the range.
            byte[] piece = new byte[length + 6];
            Arrays.fill(piece, (byte) "\"1\n'".charAt(i % 4));
            System.arraycopy(body, consumed, piece, 3, length);
            Scan scan = scanner.scan(piece, 3, 3 + length, i == cuts.length, limit);
            assertThat(scan.consumedTo()).isBetween(3, 3 + length);
            consumed += scan.consumedTo() - 3;
            declined = scan.declined();
            if (scan.batch() != null) {
                batches.add(scan.batch());
                Keys keys = scan.batch().keys();
                assertThat(Keys.heapBytes(keys.count() - 1, keys.start(keys.count() - 1)))
                        .isLessThan(limit);
            }
            if (scan.full()) {
                limit = scan.batch() == null ? (int) Math.min(4L * limit, Integer.MAX_VALUE) : limit;
                i--;
            }
        }
        assertThat(declined != null || consumed == body.length)
                .as("all is consumed or declined")
                .isTrue();
        return new Scanned(batches, consumed, declined, scanner.remainder());
    }

    @Override
    public String toString() {
        String text = new String(body, 0, Math.min(body.length, 600), UTF_8);
        return format + " " + columns + " " + settings + " "
                + text.replace("\n", "␊").replace("\r", "␍").replace("\t", "␉").replaceAll("\\p{Cntrl}", "·");
    }
}
