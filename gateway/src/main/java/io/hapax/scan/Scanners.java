package io.hapax.scan;

import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.LoadingCache;
import io.hapax.rows.InsertFormat;
import io.hapax.types.TableSchema;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;

/** Opens the scanner for an insert. */
public final class Scanners {
    private static final int MAX_PREPARED = 1024;

    /** Parsing types and indexing names would cost a small insert more than its rows do. */
    private static final LoadingCache<Insert, Supplier<RowScanner>> PREPARED =
            Caffeine.newBuilder().maximumSize(MAX_PREPARED).build(Scanners::prepare);

    private record Insert(Format format, TableSchema schema, List<String> columns, ParseSettings settings) {}

    /** Leaves the whole body to ClickHouse. */
    private record Declining(FallbackReason reason, InsertFormat remainder) implements RowScanner {
        @Override
        public Scan scan(byte[] bytes, int from, int to, boolean endOfInput, int maxHeapBytes) {
            return new Scan(null, from, reason);
        }
    }

    private Scanners() {}

    /**
     * A scanner for one request body. Where nothing can be scanned, it declines at its first call.
     *
     * @param columns the INSERT's column list; empty for none
     * @param changedSettings every setting that the sender set, or that its profile changes
     */
    public static RowScanner open(
            String format, TableSchema schema, List<String> columns, Map<String, String> changedSettings) {
        return opener(format, schema, columns, changedSettings).get();
    }

    /** As {@link #open}, for many bodies that are alike. */
    public static Supplier<RowScanner> opener(
            String format, TableSchema schema, List<String> columns, Map<String, String> changedSettings) {
        try {
            Format known = Format.named(format);
            if (known == null) {
                throw StopScan.declining(FallbackReason.FORMAT);
            }
            var settings = ParseSettings.of(known.family(), changedSettings);
            return PREPARED.get(new Insert(known, schema, List.copyOf(columns), settings));
        } catch (StopScan stop) {
            var declining = new Declining(
                    stop.finalReason(),
                    new InsertFormat(columns, format, ByteBuffer.wrap(ColumnMapping.NO_HEADER), Map.of()));
            return () -> declining;
        }
    }

    private static Supplier<RowScanner> prepare(Insert insert) {
        var mapping = ColumnMapping.ofKey(insert.format(), insert.schema(), insert.columns(), insert.settings());
        return insert.format().family() == Format.Family.NATIVE
                ? () -> new NativeScanner(mapping)
                : ofSpans(mapping)::get;
    }

    static Supplier<SpanScanner> ofSpans(ColumnMapping mapping) {
        return switch (mapping.format.family()) {
            case JSON -> JsonScanner.prepare(mapping);
            case JSON_COMPACT -> JsonCompactScanner.prepare(mapping);
            case CSV -> CsvScanner.prepare(mapping);
            case TSV -> TsvScanner.prepare(mapping);
            case VALUES -> ValuesScanner.prepare(mapping);
            case ROW_BINARY -> RowBinaryScanner.prepare(mapping);
            case NATIVE -> throw new IllegalArgumentException("Native has no rows to scan one by one");
        };
    }
}
