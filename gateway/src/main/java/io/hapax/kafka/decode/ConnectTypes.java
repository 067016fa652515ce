package io.hapax.kafka.decode;

import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.cfg.JsonNodeFeature;
import com.fasterxml.jackson.databind.node.MissingNode;
import io.hapax.types.ColumnType;
import java.io.IOException;
import java.util.Base64;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.commons.lang3.StringUtils;
import org.jspecify.annotations.Nullable;

/**
 * Kafka Connect's JSON writes dates and times as numbers, and decimals and bytes in base64. This finds how to turn such a
 * field into text that ClickHouse reads: from the field's schema if the record has one, or else from the column's type.
 */
final class ConnectTypes {
    static final ObjectMapper JSON = new ObjectMapper()
            .enable(DeserializationFeature.USE_BIG_DECIMAL_FOR_FLOATS, DeserializationFeature.FAIL_ON_TRAILING_TOKENS)
            .configure(JsonNodeFeature.STRIP_TRAILING_BIGDECIMAL_ZEROES, false);

    static final String VARIABLE_DECIMAL = "io.debezium.data.VariableScaleDecimal";

    private static final Pattern PLAIN_NUMBER = Pattern.compile("-?\\d+(\\.\\d+)?");

    /** A timestamp in milliseconds that is read as microseconds lands this close to 1970. */
    private static final long SUSPECT_SECONDS = 120L * TimeType.SECONDS_PER_DAY;

    private static final String REMEDY = ", or set schemas.enable=true in the connector's converters";

    /** Writes a value that is not null. */
    interface Converter {
        void write(JsonNode value, JsonWriter out) throws BadRecordException;
    }

    private ConnectTypes() {}

    /** The path in a record that has a schema beside its payload. */
    static List<String> inPayload(List<String> path) {
        return Stream.concat(Stream.of("payload"), path.stream()).toList();
    }

    static JsonNode parse(byte[] json, int from, int to) throws BadRecordException {
        try {
            return JSON.readTree(json, from, to - from);
        } catch (IOException malformed) {
            throw new BadRecordException("The record holds malformed JSON: " + malformed.getMessage());
        }
    }

    /** The schema of a nested field; a missing node if there is none. */
    static JsonNode schemaAt(JsonNode schema, List<String> path) {
        if (path.isEmpty()) {
            return schema;
        }
        for (JsonNode field : schema.path("fields")) {
            if (field.path("field").asText().equals(path.get(0))) {
                return schemaAt(field, path.subList(1, path.size()));
            }
        }
        return MissingNode.getInstance();
    }

    /** Null if the field's JSON needs no change. */
    static @Nullable Converter bySchema(JsonNode schema, MappedColumn column) {
        String name = schema.path("name").asText();
        TimeType time = TimeType.named(name);
        if (time != null) {
            return column.wantsNumber() ? null : (value, out) -> writeTime(time, value, out);
        }
        if (name.equals(VARIABLE_DECIMAL)) {
            return (value, out) ->
                    writeDecimal(value.path("value"), value.path("scale").asInt(), out);
        }
        if (name.equals("org.apache.kafka.connect.data.Decimal")) {
            int scale = schema.path("parameters").path("scale").asInt();
            return (value, out) -> writeDecimal(value, scale, out);
        }
        return switch (schema.path("type").asText()) {
            case "bytes" -> (value, out) -> out.string(base64(value));
            case "array" -> ofItems(bySchema(schema.path("items"), column));
            default -> null;
        };
    }

    /** Takes a decimal's scale and a time's unit from the column, which must therefore have the source column's. */
    static @Nullable Converter byColumn(ColumnType declared, String column, String decimalMode) {
        ColumnType type = declared.plain();
        int scale = type.parameters().scale();
        return switch (type.kind()) {
            case DATE, DATE32 -> (value, out) -> writeTime(TimeType.DATE, value, out);
            case DATE_TIME, DATE_TIME64 -> {
                TimeType unit =
                        scale <= 3 ? TimeType.LOCAL_MILLIS : scale <= 6 ? TimeType.LOCAL_MICROS : TimeType.LOCAL_NANOS;
                yield (value, out) -> {
                    long seconds = Math.abs(value.longValue() / unit.perSecond);
                    // The year 10,000 is about 2^38 seconds away.
                    requireUnit(
                            scale > 3 ? value.longValue() == 0 || seconds > SUSPECT_SECONDS : seconds < 1L << 38,
                            value,
                            column);
                    writeTime(unit, value, out);
                };
            }
            case TIME -> {
                TimeType unit =
                        scale <= 3 ? TimeType.TIME_MILLIS : scale <= 6 ? TimeType.TIME_MICROS : TimeType.TIME_NANOS;
                yield (value, out) -> {
                    requireUnit(
                            scale > 3 || value.longValue() / unit.perSecond <= TimeType.SECONDS_PER_DAY, value, column);
                    writeTime(unit, value, out);
                };
            }
            case DECIMAL -> (value, out) -> writeUntypedDecimal(value, scale, column, decimalMode, out);
            case ARRAY -> ofItems(byColumn(type.element(), column, decimalMode));
            default -> null;
        };
    }

    private static void requireUnit(boolean plausible, JsonNode value, String column) throws BadRecordException {
        if (!plausible) {
            throw new BadRecordException("The time " + value + " does not seem to be in the unit of column " + column
                    + ". Give the column the precision of the source's" + REMEDY);
        }
    }

    private static @Nullable Converter ofItems(@Nullable Converter item) {
        return item == null
                ? null
                : (array, out) -> {
                    if (!array.isArray()) {
                        out.raw(array.toString());
                        return;
                    }
                    out.put('[');
                    for (JsonNode value : array) {
                        if (value.isNull()) {
                            out.raw("null");
                        } else {
                            item.write(value, out);
                        }
                        out.put(',');
                    }
                    out.close(']');
                };
    }

    private static void writeTime(TimeType type, JsonNode value, JsonWriter out) throws BadRecordException {
        if (value.isIntegralNumber() && value.canConvertToLong()) {
            type.write(value.longValue(), out);
        } else {
            out.raw(value.toString());
        }
    }

    private static void writeDecimal(JsonNode value, int scale, JsonWriter out) throws BadRecordException {
        if (value.isNumber()) {
            out.raw(value.toString());
        } else {
            byte[] unscaled = base64(value);
            out.decimal(unscaled, 0, unscaled.length, scale);
        }
    }

    private static void writeUntypedDecimal(JsonNode value, int scale, String column, String mode, JsonWriter out)
            throws BadRecordException {
        String text = value.asText();
        if (value.isObject()) {
            writeDecimal(value.path("value"), value.path("scale").asInt(), out);
        } else if (mode.equals("precise")
                || (mode.isEmpty() && !PLAIN_NUMBER.matcher(text).matches())) {
            writeDecimal(value, scale, out);
        } else if (mode.isEmpty() && value.isTextual() && text.matches("\\d+") && text.length() % 4 == 0) {
            throw new BadRecordException(
                    "The decimal " + value + " in column " + column + " could be a number or base64."
                            + " Give the source the connector's property decimal.handling.mode" + REMEDY);
        } else {
            out.raw(value.toString());
        }
    }

    private static byte[] base64(JsonNode value) throws BadRecordException {
        try {
            if (value.isTextual() && value.textValue().length() % 4 == 0) {
                return Base64.getDecoder().decode(value.textValue());
            }
        } catch (IllegalArgumentException malformed) {
            // Reported below.
        }
        throw new BadRecordException("Expected base64, and found " + StringUtils.abbreviate(value.toString(), 100));
    }
}
