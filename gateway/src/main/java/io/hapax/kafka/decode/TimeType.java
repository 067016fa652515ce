package io.hapax.kafka.decode;

import java.time.LocalDate;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The dates and times that Avro and Kafka Connect encode as numbers. A local timestamp is read in its column's zone. */
enum TimeType {
    DATE(0, "date", "org.apache.kafka.connect.data.Date", "io.debezium.time.Date"),
    TIME_MILLIS(3, "time-millis", "org.apache.kafka.connect.data.Time", "io.debezium.time.Time"),
    TIME_MICROS(6, "time-micros", "io.debezium.time.MicroTime"),
    TIME_NANOS(9, "io.debezium.time.NanoTime"),
    LOCAL_MILLIS(3, "local-timestamp-millis", "io.debezium.time.Timestamp"),
    LOCAL_MICROS(6, "local-timestamp-micros", "io.debezium.time.MicroTimestamp"),
    LOCAL_NANOS(9, "local-timestamp-nanos", "io.debezium.time.NanoTimestamp"),
    INSTANT_MILLIS(3, "timestamp-millis", "org.apache.kafka.connect.data.Timestamp"),
    INSTANT_MICROS(6, "timestamp-micros"),
    INSTANT_NANOS(9, "timestamp-nanos");

    static final int SECONDS_PER_DAY = 86_400;

    private static final long FIRST_DAY = LocalDate.of(1, 1, 1).toEpochDay();
    private static final long LAST_DAY = LocalDate.of(9999, 12, 31).toEpochDay();

    final long perSecond;
    private final int fractionDigits;

    @SuppressWarnings("ImmutableEnumChecker")
    private final List<String> names;

    TimeType(int fractionDigits, String... names) {
        this.fractionDigits = fractionDigits;
        this.perSecond = (long) Math.pow(10, fractionDigits);
        this.names = List.of(names);
    }

    /** By the name of an Avro logical type or of a Kafka Connect schema. */
    static @Nullable TimeType named(@Nullable String name) {
        return Arrays.stream(values())
                .filter(type -> name != null && type.names.contains(name))
                .findFirst()
                .orElse(null);
    }

    /** Writes the value as a string in ISO 8601. */
    void write(long value, JsonWriter out) throws BadRecordException {
        out.put('"');
        switch (this) {
            case DATE -> writeDate(value, out);
            case TIME_MILLIS, TIME_MICROS, TIME_NANOS -> {
                if (value < 0) {
                    out.put('-');
                }
                if (Math.abs(value / perSecond) >= 1000 * 3600) {
                    throw new BadRecordException("The time " + value + " is more than 999 hours");
                }
                writeTime(Math.abs(value) / perSecond, Math.abs(value) % perSecond, out);
            }
            default -> {
                long seconds = Math.floorDiv(value, perSecond);
                writeDate(Math.floorDiv(seconds, SECONDS_PER_DAY), out);
                out.put(' ');
                writeTime(Math.floorMod(seconds, SECONDS_PER_DAY), Math.floorMod(value, perSecond), out);
                if (compareTo(INSTANT_MILLIS) >= 0) {
                    out.put('Z');
                }
            }
        }
        out.put('"');
    }

    private static void writeDate(long day, JsonWriter out) throws BadRecordException {
        if (day < FIRST_DAY || day > LAST_DAY) {
            throw new BadRecordException("A date or timestamp lies outside the years 1 to 9999");
        }
        LocalDate date = LocalDate.ofEpochDay(day);
        out.digits(date.getYear(), 4);
        out.put('-');
        out.digits(date.getMonthValue(), 2);
        out.put('-');
        out.digits(date.getDayOfMonth(), 2);
    }

    private void writeTime(long seconds, long fraction, JsonWriter out) throws BadRecordException {
        out.digits(seconds / 3600, seconds >= 100 * 3600 ? 3 : 2);
        out.put(':');
        out.digits(seconds / 60 % 60, 2);
        out.put(':');
        out.digits(seconds % 60, 2);
        if (fraction > 0) {
            out.put('.');
            out.digits(fraction, fractionDigits);
        }
    }
}
