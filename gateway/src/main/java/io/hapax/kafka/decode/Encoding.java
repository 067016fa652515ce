package io.hapax.kafka.decode;

import java.util.Locale;
import java.util.Optional;

/** How the values of a topic are encoded. Its keys are either encoded in the same way, or are plain bytes. */
public enum Encoding {
    JSON,
    /** JSON after a schema id. The schema is not needed to read it. */
    JSON_CONFLUENT,
    AVRO_CONFLUENT;

    /** Empty for a format whose records only ClickHouse can read. */
    public static Optional<Encoding> of(String format) {
        return switch (format.toUpperCase(Locale.ROOT)) {
            case "JSONEACHROW", "JSONLINES", "NDJSON" -> Optional.of(JSON);
            case "JSONCONFLUENT" -> Optional.of(JSON_CONFLUENT);
            case "AVROCONFLUENT" -> Optional.of(AVRO_CONFLUENT);
            default -> Optional.empty();
        };
    }
}
