package io.hapax.kafka.decode;

import java.util.Arrays;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import org.apache.avro.Schema;
import org.jspecify.annotations.Nullable;

/** A writer's schema, with what decoding needs of it worked out once. Recursive schemas give cycles. Immutable once built. */
final class AvroType {
    static final int NO_DECIMAL = Integer.MIN_VALUE;

    final Schema.Type kind;
    final @Nullable TimeType time;

    /** The scale of a decimal, or {@link #NO_DECIMAL}. */
    final int scale;

    /** Whether this is Debezium's record of a scale and an unscaled value. */
    final boolean variableDecimal;

    final boolean uuid;
    final int fixedSize;

    /** A record's fields, or an enum's symbols. */
    final String[] names;

    /** The names as JSON, each followed by a colon. */
    final byte[][] labels;

    /** The types of a record's fields, of a union's branches, or of an array's or a map's values. */
    final AvroType[] parts;

    private AvroType(Schema schema, Map<Schema, AvroType> built) {
        built.put(schema, this);
        kind = schema.getType();
        String logical = schema.getProp("logicalType");
        TimeType ofConnect = TimeType.named(schema.getProp("connect.name"));
        time = ofConnect == null ? TimeType.named(logical) : ofConnect;
        scale = !"decimal".equals(logical)
                ? NO_DECIMAL
                : schema.getObjectProp("scale") instanceof Number given ? given.intValue() : 0;
        fixedSize = kind == Schema.Type.FIXED ? schema.getFixedSize() : 0;
        uuid = "uuid".equals(logical) && fixedSize == 16;
        List<String> named = switch (kind) {
            case RECORD -> schema.getFields().stream().map(Schema.Field::name).toList();
            case ENUM -> schema.getEnumSymbols();
            default -> List.of();
        };
        names = named.stream().map(String::intern).toArray(String[]::new);
        labels = named.stream().map(JsonWriter::label).toArray(byte[][]::new);
        variableDecimal =
                schema.getFullName().equals(ConnectTypes.VARIABLE_DECIMAL) && named.equals(List.of("scale", "value"));
        List<Schema> inner = switch (kind) {
            case RECORD -> schema.getFields().stream().map(Schema.Field::schema).toList();
            case UNION -> schema.getTypes();
            case ARRAY -> List.of(schema.getElementType());
            case MAP -> List.of(schema.getValueType());
            default -> List.of();
        };
        parts = new AvroType[inner.size()];
        Arrays.setAll(parts, index -> of(inner.get(index), built));
    }

    static AvroType of(Schema schema) {
        return of(schema, new IdentityHashMap<>());
    }

    private static AvroType of(Schema schema, Map<Schema, AvroType> built) {
        AvroType known = built.get(schema);
        return known == null ? new AvroType(schema, built) : known;
    }
}
