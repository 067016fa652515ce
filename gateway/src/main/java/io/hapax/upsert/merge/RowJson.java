package io.hapax.upsert.merge;

import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.io.NumberOutput;
import io.hapax.types.ColumnType;
import java.io.IOException;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.time.Instant;
import java.time.LocalDate;
import java.time.ZoneId;
import java.time.format.DateTimeFormatter;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.UUID;
import java.util.stream.IntStream;

/** Writes rows of the common types as ClickHouse's JSONEachRow would, which spares a cached lookup its query. Immutable. */
public final class RowJson {
    private static final DateTimeFormatter SECONDS = DateTimeFormatter.ofPattern("uuuu-MM-dd HH:mm:ss", Locale.ROOT);

    /** Java 17 would write some floats with more digits than ClickHouse does. */
    private static final boolean SHORTEST = true;

    private interface Writer {
        void write(Value value, JsonGenerator out) throws IOException;
    }

    private final RowLayout layout;
    private final List<Writer> writers;

    private RowJson(RowLayout layout, List<Writer> writers) {
        this.layout = layout;
        this.writers = writers;
    }

    /** Empty if a column has a type that is left to ClickHouse. */
    public static Optional<RowJson> of(RowLayout layout, ZoneId serverZone) {
        List<Writer> writers = IntStream.range(0, layout.size())
                .mapToObj(column -> writer(layout.type(column).plain(), serverZone))
                .flatMap(Optional::stream)
                .toList();
        return Optional.of(new RowJson(layout, writers)).filter(any -> writers.size() == layout.size());
    }

    private static Optional<Writer> writer(ColumnType type, ZoneId serverZone) {
        return Optional.ofNullable(
                switch (type.kind()) {
                    case SIGNED, UNSIGNED -> (value, out) -> out.writeNumber(Scalars.large(type, value));
                    case DECIMAL ->
                        (value, out) -> writePlain(
                                new BigDecimal(
                                        Scalars.large(type, value),
                                        type.parameters().scale()),
                                out);
                    case FLOAT -> Scalars.isNumber(type) ? RowJson::writeFloat : null;
                    case BOOL -> (value, out) -> out.writeBoolean(Scalars.bits(value) != 0);
                    case STRING -> (value, out) -> out.writeString(value.text());
                    case UUID -> (value, out) -> out.writeString(uuid(value).toString());
                    case DATE, DATE32 ->
                        (value, out) -> out.writeString(
                                LocalDate.ofEpochDay(Scalars.small(type, value)).toString());
                    case DATE_TIME, DATE_TIME64 -> moments(type, serverZone);
                    default -> null;
                });
    }

    private static void writePlain(BigDecimal number, JsonGenerator out) throws IOException {
        out.writeNumber(number.stripTrailingZeros().toPlainString());
    }

    private static void writeFloat(Value value, JsonGenerator out) throws IOException {
        double number = Scalars.floating(value);
        String text = value.length() == Float.BYTES
                ? NumberOutput.toString((float) number, SHORTEST)
                : NumberOutput.toString(number, SHORTEST);
        if (!Double.isFinite(number)) {
            out.writeNull();
        } else if (number != 0 && (Math.abs(number) < 1e-6 || Math.abs(number) >= 1e21)) {
            out.writeNumber(text);
        } else {
            writePlain(new BigDecimal(text), out);
        }
    }

    private static UUID uuid(Value value) {
        ByteBuffer halves =
                ByteBuffer.wrap(value.bytes(), value.from(), value.length()).order(ByteOrder.LITTLE_ENDIAN);
        return new UUID(halves.getLong(), halves.getLong());
    }

    private static Writer moments(ColumnType type, ZoneId serverZone) {
        String named = type.parameters().zone();
        DateTimeFormatter format = SECONDS.withZone(named.isEmpty() ? serverZone : ZoneId.of(named, ZoneId.SHORT_IDS));
        long ticksPerSecond = BigInteger.TEN.pow(type.parameters().scale()).longValueExact();
        return (value, out) -> {
            long ticks = Scalars.small(type, value);
            String fraction = Long.toString(ticksPerSecond + Math.floorMod(ticks, ticksPerSecond))
                    .substring(1);
            out.writeString(format.format(Instant.ofEpochSecond(Math.floorDiv(ticks, ticksPerSecond)))
                    + (fraction.isEmpty() ? "" : "." + fraction));
        };
    }

    public void write(byte[] bytes, JsonGenerator out) throws IOException {
        Row row = layout.newRow().read(bytes);
        out.writeStartObject();
        for (int column = 0; column < layout.size(); column++) {
            out.writeFieldName(layout.name(column));
            if (row.isBlank(column)) {
                out.writeNull();
            } else {
                writers.get(column).write(row.value(column), out);
            }
        }
        out.writeEndObject();
    }
}
