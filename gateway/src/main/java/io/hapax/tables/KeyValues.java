package io.hapax.tables;

import com.fasterxml.jackson.databind.JsonNode;
import io.hapax.api.RefusedException;
import io.hapax.types.Column;
import io.hapax.types.ColumnType;
import io.hapax.types.ColumnType.Kind;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.time.DateTimeException;
import java.time.LocalDate;
import java.util.Arrays;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.commons.lang3.ArrayUtils;

/**
 * Refuses a key value that ClickHouse would silently turn into another. It reads NULL and a blank as 0, wraps 300 to 44 in a
 * UInt8, and clamps dates. A search, a forget or an erase would then act on somebody else's key.
 */
final class KeyValues {
    private static final Pattern DATE = Pattern.compile("(\\d{4})\\D(\\d\\d?)\\D(\\d\\d?)");
    private static final Set<Kind> TEXT = Set.of(Kind.STRING, Kind.FIXED_STRING, Kind.ENUM);
    private static final long SECONDS_PER_DAY = 86_400;

    private KeyValues() {}

    static void requirePresent(Column column, ColumnType type, JsonNode value) throws RefusedException {
        if (value.isNull() && !type.nullable()) {
            throw refusal(column, "cannot be NULL");
        }
        if (value.isTextual()
                && value.asText().isBlank()
                && !TEXT.contains(type.plain().kind())) {
            throw refusal(column, "cannot be blank");
        }
    }

    /** @param encoded the value as ClickHouse read it, in RowBinary */
    static void requireUnchanged(Column column, ColumnType type, JsonNode value, byte[] encoded)
            throws RefusedException {
        boolean readAsNull = type.nullable() && encoded[0] == 1;
        if (!value.isNull()
                && !value.isBoolean()
                && (readAsNull || !isUnchanged(type.plain(), value.asText().strip(), encoded))) {
            throw refusal(column, "cannot hold " + value);
        }
    }

    private static boolean isUnchanged(ColumnType type, String text, byte[] encoded) {
        return switch (type.kind()) {
            case SIGNED, UNSIGNED, DECIMAL -> isNumber(text, stored(type, encoded));
            case DATE, DATE32 -> isTime(text, stored(type, encoded), 1, 0);
            // A day's slack allows for time zones.
            case DATE_TIME, DATE_TIME64 -> isTime(text, stored(type, encoded), SECONDS_PER_DAY, 1);
            default -> true;
        };
    }

    /** The number that the encoding holds: for a date its days, and for a time its seconds. */
    private static BigDecimal stored(ColumnType type, byte[] encoded) {
        byte[] bytes = Arrays.copyOfRange(encoded, encoded.length - type.width(), encoded.length);
        ArrayUtils.reverse(bytes);
        boolean unsigned = type.kind() == Kind.UNSIGNED || type.kind() == Kind.DATE || type.kind() == Kind.DATE_TIME;
        return new BigDecimal(
                unsigned ? new BigInteger(1, bytes) : new BigInteger(bytes),
                type.parameters().scale());
    }

    private static boolean isNumber(String text, BigDecimal stored) {
        try {
            return new BigDecimal(text).compareTo(stored) == 0;
        } catch (NumberFormatException notANumber) {
            return false;
        }
    }

    /** Other spellings of a time than a date or a Unix timestamp are left to ClickHouse. */
    private static boolean isTime(String text, BigDecimal stored, long unitsPerDay, int slackDays) {
        Matcher date = DATE.matcher(text);
        if (!date.lookingAt()) {
            boolean wholeSeconds = unitsPerDay == SECONDS_PER_DAY && stored.scale() == 0;
            return !wholeSeconds || !text.matches("-\\d+|\\d{10,}") || isNumber(text, stored);
        }
        try {
            long given = LocalDate.of(
                            Integer.parseInt(date.group(1)),
                            Integer.parseInt(date.group(2)),
                            Integer.parseInt(date.group(3)))
                    .toEpochDay();
            return Math.abs(given - Math.floorDiv(stored.longValue(), unitsPerDay)) <= slackDays;
        } catch (DateTimeException noSuchDay) {
            return false;
        }
    }

    private static RefusedException refusal(Column column, String problem) {
        return RefusedException.badArguments(
                400, "Key column '%s' of type %s %s".formatted(column.name(), column.type(), problem));
    }
}
