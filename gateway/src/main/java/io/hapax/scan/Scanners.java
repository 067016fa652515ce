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

    private record Insert(
            String format, TableSchema schema, List<String> columns, Map<String, String> changedSettings) {}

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
        return PREPARED.get(new Insert(format, schema, List.copyOf(columns), Map.copyOf(changedSettings)));
    }

    private static Supplier<RowScanner> prepare(Insert insert) {
        try {
            Format known = Format.named(insert.format);
            if (known == null) {
                throw StopScan.declining(FallbackReason.FORMAT);
            }
            var settings = ParseSettings.of(known.family(), insert.changedSettings);
            var mapping = ColumnMapping.ofKey(known, insert.schema, insert.columns, settings);
            return known.family() == Format.Family.NATIVE ? () -> new NativeScanner(mapping) : ofSpans(mapping)::get;
        } catch (StopScan stop) {
            var declining = new Declining(
                    stop.finalReason(),
                    new InsertFormat(
                            insert.columns, insert.format, ByteBuffer.wrap(ColumnMapping.NO_HEADER), Map.of()));
            return () -> declining;
        }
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
