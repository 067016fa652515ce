package io.hapax.admin;

import io.hapax.sql.Sql;
import io.hapax.sql.TableName;
import io.vertx.core.json.JsonArray;
import java.io.IOException;
import java.time.Instant;
import java.util.List;
import java.util.stream.IntStream;

/** A source's newest dead letters, with their bytes shortened and shown as text. */
record DeadLettersResponse(long total, List<DeadLetter> deadLetters) {
    /** The headers come as a row's last columns, which a table from before format 3 may lack. */
    private static final String QUERY = """
            SELECT topic, partition, toString(offset), formatDateTime(produced_at, '%%FT%%T.%%fZ'),
            formatDateTime(rejected_at, '%%FT%%TZ'), toValidUTF8(leftUTF8(key, 2000)), toValidUTF8(leftUTF8(value, 2000)),
            toValidUTF8(reason), COLUMNS('^headers$') APPLY (all -> arrayMap(
            header -> [toValidUTF8(header.1), toValidUTF8(leftUTF8(ifNull(header.2, ''), 2000))], arraySlice(all, 1, 100)))
            FROM %s WHERE source = %s ORDER BY rejected_at DESC, topic, partition, offset DESC LIMIT %d""";

    record Header(String name, String value) {}

    record DeadLetter(
            String topic,
            int partition,
            long offset,
            String producedAt,
            String rejectedAt,
            String key,
            String value,
            String reason,
            List<Header> headers) {}

    static DeadLettersResponse read(AdminCaller caller, TableName table, String source, long limit) throws IOException {
        String count = "SELECT toString(count()) FROM " + table.quoted() + " WHERE source = " + Sql.literal(source);
        return new DeadLettersResponse(
                Long.parseLong(new JsonArray(caller.query(count)).getString(0)),
                caller.query(QUERY.formatted(table.quoted(), Sql.literal(source), limit))
                        .lines()
                        .map(line -> parse(new JsonArray(line)))
                        .toList());
    }

    private static DeadLetter parse(JsonArray row) {
        JsonArray headers = row.size() > 8 ? row.getJsonArray(8) : new JsonArray();
        return new DeadLetter(
                row.getString(0),
                row.getInteger(1),
                Long.parseLong(row.getString(2)),
                Instant.parse(row.getString(3)).toString(),
                row.getString(4),
                row.getString(5),
                row.getString(6),
                row.getString(7),
                IntStream.range(0, headers.size())
                        .mapToObj(headers::getJsonArray)
                        .map(header -> new Header(header.getString(0), header.getString(1)))
                        .toList());
    }
}
