package io.hapax.upsert.merge;

import io.hapax.types.ColumnType;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufUtil;
import io.netty.buffer.Unpooled;
import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;

/** How a table's rows lie in RowBinary: every column, in the table's order. Immutable. */
public final class RowLayout {
    private final List<String> names;
    private final ColumnType[] types;
    private final boolean[] nullable;

    /** The bytes of one id for a bitmap column, and 0 for any other. */
    private final int[] idBytes;

    private final byte[][] blanks;

    RowLayout(List<Declaration.Field> columns) {
        names = columns.stream().map(Declaration.Field::name).toList();
        types = columns.stream().map(column -> ColumnType.parse(column.type())).toArray(ColumnType[]::new);
        nullable = new boolean[types.length];
        idBytes = new int[types.length];
        blanks = new byte[types.length][];
        for (int column = 0; column < types.length; column++) {
            nullable[column] = types[column].nullable();
            idBytes[column] = Bitmaps.idBytes(types[column]);
            ByteBuf blank = Unpooled.buffer(16);
            if (idBytes[column] > 0) {
                Bitmaps.writeEmpty(blank);
            } else {
                writeBlank(types[column], blank);
            }
            blanks[column] = ByteBufUtil.getBytes(blank);
        }
    }

    private static void writeBlank(ColumnType type, ByteBuf out) {
        switch (type.kind()) {
            case NULLABLE -> out.writeByte(1);
            case VARIANT -> out.writeByte(255);
            case LOW_CARDINALITY, TUPLE -> type.elements().forEach(element -> writeBlank(element, out));
            case ENUM ->
                Scalars.write(Collections.min(type.parameters().enumValues().values()), type.width(), out);
            default -> out.writeZero(Math.max(1, type.width()));
        }
    }

    public int size() {
        return types.length;
    }

    public String name(int column) {
        return names.get(column);
    }

    public ColumnType type(int column) {
        return types[column];
    }

    int idBytes(int column) {
        return idBytes[column];
    }

    boolean isNullable(int column) {
        return nullable[column];
    }

    boolean isReadable(int column) {
        return idBytes[column] > 0 || !types[column].contains(type -> type.kind() == ColumnType.Kind.OPAQUE);
    }

    /** ClickHouse has no NULL for arrays, maps and bitmaps, so an empty one stands for it. */
    boolean mayBeBlank(int column) {
        return nullable[column]
                || idBytes[column] > 0
                || switch (types[column].kind()) {
                    case ARRAY, MAP, VARIANT, DYNAMIC, JSON -> true;
                    default -> false;
                };
    }

    /** NULL, or else the type's empty value. Not to be changed. */
    byte[] blank(int column) {
        return blanks[column];
    }

    /** The end of the value at {@code from}; negative if it is cut short. */
    int skip(int column, byte[] bytes, int from, int to) {
        return idBytes[column] > 0
                ? Bitmaps.skip(idBytes[column], bytes, from, to)
                : types[column].skipBinary(bytes, from, to);
    }

    /** The end of the whole row at {@code from}; negative if it is cut short. */
    public int skipRow(byte[] bytes, int from, int to) {
        int at = from;
        for (int column = 0; column < types.length && at >= 0; column++) {
            at = skip(column, bytes, at, to);
        }
        return at;
    }

    /** A reader of whole rows. */
    Row newRow() {
        return new Row(this, IntStream.range(0, size()).toArray());
    }
}
