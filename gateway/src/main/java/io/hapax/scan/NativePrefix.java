package io.hapax.scan;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.scan.NativeColumn.Choices;
import io.hapax.scan.NativeColumn.Dictionary;
import io.hapax.scan.NativeColumn.Fixed;
import io.hapax.scan.NativeColumn.Group;
import io.hapax.scan.NativeColumn.Lists;
import io.hapax.scan.NativeColumn.Nulls;
import io.hapax.scan.NativeColumn.Scalar;
import io.hapax.scan.NativeColumn.Strings;
import io.hapax.types.ColumnType;
import io.hapax.types.ColumnType.Kind;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;

/**
 * Reads what precedes a Native column's values: versions, and the types and paths that Dynamic and JSON hold in this
 * block. None of it depends on which rows are kept. For one thread and one column.
 */
final class NativePrefix {
    private static final ColumnType SHARED_VARIANT = ColumnType.parse("String").named("SharedVariant");
    private static final ColumnType SHARED_PATHS = ColumnType.parse("Map(String, String)");
    private static final int NULL_PICK = 255;
    private static final int DICTIONARY_VERSION = 1;
    private static final int PLAIN_PICKS = 0;
    private static final int DYNAMIC_V1 = 1;
    private static final int JSON_V1 = 0;
    private static final int JSON_AS_STRING = 1;
    private static final int V2 = 2;
    private static final int FLATTENED = 3;

    private final Input in;
    private int at;

    NativePrefix(Input in, int from) {
        this.in = in;
        this.at = from;
    }

    int end() {
        return at;
    }

    /** The column that follows the prefix. */
    NativeColumn read(ColumnType type, int depth) {
        Scan.require(depth <= ColumnType.MAX_DEPTH, FallbackReason.LIMIT);
        return switch (type.kind()) {
            case NULLABLE -> {
                NativeColumn values = read(type.element(), depth + 1);
                yield values instanceof Scalar scalar
                        ? new Nulls(new Fixed(1), scalar)
                        : new Group(List.of(new Fixed(1), values));
            }
            case LOW_CARDINALITY -> {
                Scan.require(nextVersion() == DICTIONARY_VERSION, FallbackReason.SYNTAX);
                yield new Dictionary(flat(type.plain()), type.nullable());
            }
            case ARRAY, MAP -> new Lists(new Group(readAll(type.elements(), depth)));
            case TUPLE -> new Group(readAll(type.elements(), depth));
            case VARIANT -> {
                Scan.require(nextVersion() == PLAIN_PICKS, FallbackReason.SYNTAX);
                yield new Choices(new Fixed(1), readAll(type.elements(), depth), NULL_PICK);
            }
            case DYNAMIC -> dynamic(depth);
            case JSON -> json(type, depth);
            default -> flat(type);
        };
    }

    private static Scalar flat(ColumnType type) {
        if (type.kind() == Kind.STRING) {
            return new Strings();
        }
        int width = type.kind() == Kind.NOTHING ? 1 : type.width();
        Scan.require(width > 0, FallbackReason.TYPE);
        return new Fixed(width);
    }

    private List<NativeColumn> readAll(List<ColumnType> types, int depth) {
        var columns = new ArrayList<NativeColumn>();
        types.forEach(type -> columns.add(read(type, depth + 1)));
        return columns;
    }

    private NativeColumn dynamic(int depth) {
        int version = nextVersion();
        int count = nextCount(version, DYNAMIC_V1);
        Scan.require(count < NULL_PICK, FallbackReason.LIMIT);
        var types = new ArrayList<ColumnType>();
        for (int i = 0; i < count; i++) {
            int end = in.skipBinaryString(at);
            types.add(ColumnType.parse(new String(in.copy(in.varintEnd(at), end), UTF_8)));
            at = end;
        }
        if (version == FLATTENED) {
            return new Choices(new Fixed(1), readAll(types, depth), count);
        }
        types.add(SHARED_VARIANT);
        return read(ColumnType.variantOf(types), depth + 1);
    }

    private NativeColumn json(ColumnType type, int depth) {
        int version = nextVersion();
        if (version == JSON_AS_STRING) {
            return new Strings();
        }
        int count = nextCount(version, JSON_V1);
        var paths = new HashSet<String>(type.labels());
        for (int i = 0; i < count; i++) {
            int end = in.skipBinaryString(at);
            Scan.require(paths.add(new String(in.copy(in.varintEnd(at), end), UTF_8)), FallbackReason.SYNTAX);
            at = end;
        }
        List<NativeColumn> parts = readAll(type.elements(), depth);
        for (int i = 0; i < count; i++) {
            parts.add(dynamic(depth + 1));
        }
        if (version != FLATTENED) {
            parts.add(read(SHARED_PATHS, depth + 1));
        }
        return new Group(parts);
    }

    /** The number of types or paths. The first version writes a limit before it. */
    private int nextCount(int version, int firstVersion) {
        Scan.require(version == firstVersion || version == V2 || version == FLATTENED, FallbackReason.SYNTAX);
        int first = nextVarint();
        return version == firstVersion ? nextVarint() : first;
    }

    private int nextVersion() {
        int version = NativeColumn.size(in, at);
        at += Long.BYTES;
        return version;
    }

    private int nextVarint() {
        int value = in.varint(at);
        at = in.varintEnd(at);
        return value;
    }
}
