package io.hapax.upsert.merge;

import io.hapax.types.BinaryValues;
import io.hapax.types.ColumnType;
import io.netty.buffer.ByteBuf;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.SequenceInputStream;
import java.io.UncheckedIOException;
import java.util.stream.IntStream;
import org.roaringbitmap.longlong.Roaring64NavigableMap;

/**
 * The states of ClickHouse's {@code groupBitmap}. A state is a 0 and a counted list of ids, or a 1 and a string that holds
 * a Roaring bitmap in the portable format.
 */
public final class Bitmaps {
    private static final int LIST = 0;
    private static final int ROARING = 1;

    /** What makes a 64-bit bitmap of a 32-bit one: a count of one, and the high half that all its ids share. */
    private static final byte[] ONE_NARROW_BITMAP = {1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0};

    private Bitmaps() {}

    public static String type(int idBytes) {
        return "AggregateFunction(groupBitmap, UInt" + idBytes * Byte.SIZE + ")";
    }

    /** 0 for a type that is no bitmap. */
    static int idBytes(ColumnType type) {
        return IntStream.of(Integer.BYTES, Long.BYTES)
                .filter(width -> type(width).equals(type.name()))
                .sum();
    }

    static void writeEmpty(ByteBuf out) {
        out.writeByte(LIST).writeByte(0);
    }

    static int skip(int idBytes, byte[] bytes, int from, int to) {
        int count = BinaryValues.varint(bytes, from + 1, to);
        if (count < 0) {
            return count;
        }
        long end = BinaryValues.varintEnd(bytes, from + 1) + (long) count * (bytes[from] == LIST ? idBytes : 1);
        return end > to ? BinaryValues.CUT_SHORT : (int) end;
    }

    static void write(int idBytes, Roaring64NavigableMap ids, ByteBuf out) {
        ids.runOptimize();
        var portable = new ByteArrayOutputStream();
        try {
            ids.serializePortable(new DataOutputStream(portable));
        } catch (IOException impossible) {
            throw new UncheckedIOException(impossible);
        }
        int start = idBytes == Long.BYTES ? 0 : ONE_NARROW_BITMAP.length;
        Scalars.writeVarint(portable.size() - start, out.writeByte(ROARING));
        out.writeBytes(portable.toByteArray(), start, portable.size() - start);
    }

    static void addAll(int idBytes, Value state, Roaring64NavigableMap ids) {
        byte[] bytes = state.bytes();
        int start = BinaryValues.varintEnd(bytes, state.from() + 1);
        if (bytes[state.from()] == LIST) {
            for (int at = start; at < state.to(); at += idBytes) {
                ids.addLong(Scalars.bits(new Value(bytes, at, at + idBytes)));
            }
            return;
        }
        var header =
                new ByteArrayInputStream(ONE_NARROW_BITMAP, 0, idBytes == Long.BYTES ? 0 : ONE_NARROW_BITMAP.length);
        var body = new ByteArrayInputStream(bytes, start, state.to() - start);
        var read = new Roaring64NavigableMap();
        try {
            read.deserializePortable(new DataInputStream(new SequenceInputStream(header, body)));
        } catch (IOException malformed) {
            throw new UncheckedIOException(malformed);
        }
        ids.or(read);
    }
}
