package io.hapax.cli;

import java.nio.file.Path;
import java.util.Locale;
import java.util.Map;
import org.apache.commons.io.FilenameUtils;
import org.jspecify.annotations.Nullable;

/**
 * The format and compression that ClickHouse would infer from a file's name.
 *
 * @param compression a Content-Encoding
 */
record FileKind(@Nullable String format, @Nullable String compression) {
    static final Map<String, String> COMPRESSIONS =
            Map.of("gz", "gzip", "zst", "zstd", "xz", "xz", "bz2", "bz2", "lz4", "lz4", "br", "br");

    /** JSON takes a result with its "meta" and "data" as well as bare objects. */
    private static final Map<String, String> FORMATS = Map.ofEntries(
            Map.entry("csv", "CSV"),
            Map.entry("tsv", "TSV"),
            Map.entry("json", "JSON"),
            Map.entry("jsonl", "JSONEachRow"),
            Map.entry("ndjson", "JSONEachRow"),
            Map.entry("parquet", "Parquet"),
            Map.entry("native", "Native"),
            Map.entry("avro", "Avro"),
            Map.entry("orc", "ORC"),
            Map.entry("arrow", "Arrow"));

    static FileKind of(Path file) {
        String name = file.toString().toLowerCase(Locale.ROOT);
        String compression = COMPRESSIONS.get(FilenameUtils.getExtension(name));
        String inner = compression == null ? name : FilenameUtils.removeExtension(name);
        return new FileKind(FORMATS.get(FilenameUtils.getExtension(inner)), compression);
    }
}
