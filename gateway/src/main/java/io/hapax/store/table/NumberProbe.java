package io.hapax.store.table;

import io.hapax.clickhouse.TtlCache;
import io.hapax.rows.InsertFormat;
import io.hapax.scan.NumberParsing;
import io.hapax.store.server.ServerConnection;
import io.hapax.types.TableSchema;
import java.io.IOException;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** Learns a server's {@link NumberParsing} by having it read numbers that tell. Thread-safe. */
final class NumberProbe {
    private static final String PRECISE_FLOATS = "precise_float_parsing";
    private static final Set<String> SETTINGS =
            Set.of(PRECISE_FLOATS, "input_format_read_datetime_number_as_raw_value");
    private static final String SQL = """
            SELECT x, toUnixTimestamp64Milli(t) FROM format(JSONEachRow, 'x Float64, t DateTime64(3)', '{"x":1.118,"t":1}')
            FORMAT TSV""";

    private final ServerConnection server;

    /** By replica and settings. */
    private final TtlCache<List<Object>, String> answers = new TtlCache<>(Duration.ofSeconds(3));

    NumberProbe(ServerConnection server) {
        this.server = server;
    }

    /** Before 26.7 an insert ignores {@code precise_float_parsing}, so only the encoder can honour it. */
    static boolean wantsPreciseFloats(InsertFormat format, TableSchema schema) {
        return "1".equals(format.settings().get(PRECISE_FLOATS)) && hasAsText("Float", format, schema);
    }

    private static boolean hasAsText(String type, InsertFormat format, TableSchema schema) {
        return !format.name().startsWith("RowBinary")
                && !format.name().equals("Native")
                && schema.columns().stream().anyMatch(column -> column.type().contains(type));
    }

    NumberParsing of(InsertFormat format, TableSchema schema) throws IOException {
        if (!hasAsText("Float", format, schema) && !hasAsText("DateTime64", format, schema)) {
            return NumberParsing.UNASKED;
        }
        Map<String, String> settings = new HashMap<>(format.settings());
        settings.keySet().retainAll(SETTINGS);
        String answer = answers.get(
                List.of(server.http().url(), settings),
                () -> server.http().text(server.read(SQL).with(settings)));
        return new NumberParsing(
                answer.startsWith("1.118\t") || wantsPreciseFloats(format, schema), answer.endsWith("\t1"));
    }
}
