package io.hapax.kafka;

import static java.util.Objects.requireNonNullElse;

import io.hapax.ingest.Insert;
import io.hapax.ingest.RecordsResult;
import io.hapax.kafka.SourceStatus.Activity;
import io.hapax.rows.InsertFormat;
import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;

/** Writes each of a source's records to its table or to its dead letters. Thread-safe. */
final class RecordWriter {
    private static final byte[] TOMBSTONE = {};

    /** Otherwise ClickHouse would silently drop a row that looks like a header. */
    private static final Map<String, String> NO_HEADERS = Map.of(
            "input_format_csv_detect_header", "0",
            "input_format_tsv_detect_header", "0",
            "input_format_custom_detect_header", "0");

    private final Services services;
    private final SourceSpec spec;
    private final SourceDefinition definition;
    private final Map<String, String> settings = new HashMap<>(NO_HEADERS);
    private final DeadLetters deadLetters;
    private final Consumer<Activity> onActivity;

    RecordWriter(Services services, SourceSpec spec, Consumer<Activity> onActivity) {
        this.services = services;
        this.spec = spec;
        this.definition = spec.definition();
        this.deadLetters = new DeadLetters(services, spec.name(), definition.deadLetterTable());
        this.onActivity = onActivity;
        settings.putAll(definition.settings());
    }

    /** Writes the first of the records, and returns how many. After a failure, calling again is safe. */
    int write(List<ConsumerRecord<byte[], byte[]>> records) throws IOException {
        boolean reloads = spec.reloads(records.get(0));
        var chosen = new HashMap<>(settings);
        if (reloads) {
            chosen.put(InsertFormat.RELOAD, "1");
        }
        Insert insert = services.insertInto(definition.table(), definition.columns(), chosen);
        List<byte[]> values = records.stream()
                .takeWhile(record -> spec.reloads(record) == reloads)
                .map(record -> requireNonNullElse(record.value(), TOMBSTONE))
                .toList();
        RecordsResult result = services.ingest().storeRecords(insert, definition.format(), values);
        if (!result.rejected().isEmpty()) {
            deadLetters.add(records, result);
        }
        onActivity.accept(new Activity(
                result.taken(),
                result.empty(),
                result.rejected().size(),
                result.rows().written(),
                result.rows().duplicates()));
        return result.taken();
    }
}
