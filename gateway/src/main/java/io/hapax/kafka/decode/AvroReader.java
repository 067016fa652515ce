package io.hapax.kafka.decode;

import com.fasterxml.jackson.core.io.NumberOutput;
import io.hapax.scan.FieldTree;
import io.hapax.types.ColumnType;
import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.UUID;
import org.apache.avro.AvroRuntimeException;
import org.apache.avro.Schema;
import org.apache.avro.io.BinaryDecoder;
import org.apache.avro.io.DecoderFactory;
import org.jspecify.annotations.Nullable;

/**
 * Finds the wanted fields in an Avro value, and writes each as JSON. It builds no objects, and checks every length against
 * the input, so that damaged bytes cost neither memory nor time. For one thread.
 */
final class AvroReader {
    /** The fields of the last value that was read. */
    final JsonWriter json = new JsonWriter();

    private final int[] spans;
    private final boolean[] wantsNumber;
    private BinaryDecoder in = DecoderFactory.get().binaryDecoder(new byte[0], null);
    private byte[] bytes = {};
    private int end;

    /** Nulls and empty records take no bytes, so the input's size does not bound their number. */
    private int valuesLeft;

    /** @param wantsNumber for each slot, whether a date or time is to stay the number that encodes it */
    AvroReader(int[] spans, boolean[] wantsNumber) {
        this.spans = spans;
        this.wantsNumber = wantsNumber;
    }

    void read(AvroType type, FieldTree wanted, byte[] source, int from, int to) throws BadRecordException {
        bytes = source;
        end = to;
        valuesLeft = SourceRecord.MAX_BYTES;
        json.truncate(0);
        seek(from);
        try {
            find(type, wanted, 0);
            if (position() < end) {
                throw malformed("it is followed by " + (end - position()) + " more bytes");
            }
        } catch (BadRecordException bad) {
            throw bad;
        } catch (IOException | AvroRuntimeException | UnsupportedOperationException damaged) {
            throw malformed(damaged instanceof EOFException ? "it is cut short" : String.valueOf(damaged.getMessage()));
        }
    }

    private static BadRecordException malformed(String reason) {
        return new BadRecordException("The Avro data does not match its schema: " + reason);
    }

    private void seek(int position) {
        in = DecoderFactory.get().binaryDecoder(bytes, position, end - position, in);
    }

    private int position() throws IOException {
        return end - in.inputStream().available();
    }

    private void find(AvroType declared, FieldTree wanted, int depth) throws IOException {
        int[] slots = wanted.slots();
        int start = slots.length + (wanted.hasChildren() ? 1 : 0) > 1 ? position() : -1;
        for (int slot : slots) {
            if (start >= 0) {
                seek(start);
            }
            spans[2 * slot] = json.size();
            write(declared, wantsNumber[slot], depth);
            spans[2 * slot + 1] = json.size();
        }
        if (slots.length > 0 && !wanted.hasChildren()) {
            return;
        }
        if (start >= 0) {
            seek(start);
        }
        AvroType type = enter(declared, depth);
        if (type.kind == Schema.Type.RECORD) {
            for (int field = 0; field < type.parts.length; field++) {
                findOrSkip(type.parts[field], wanted.child(type.names[field]), depth + 1);
            }
        } else if (type.kind == Schema.Type.MAP) {
            for (long left = nextBlock(); left > 0; left = left > 1 ? left - 1 : nextBlock()) {
                int length = in.readInt();
                int from = take(length);
                findOrSkip(
                        type.parts[0],
                        wanted.child(new String(bytes, from, length, StandardCharsets.UTF_8)),
                        depth + 1);
            }
        } else {
            skip(type, depth);
        }
    }

    private void findOrSkip(AvroType type, @Nullable FieldTree wanted, int depth) throws IOException {
        if (wanted == null) {
            skip(type, depth);
        } else {
            find(type, wanted, depth);
        }
    }

    /** Checks the limits, and returns the type of the next value, which for a union is that of its branch. */
    private AvroType enter(AvroType type, int depth) throws IOException {
        if (depth > ColumnType.MAX_DEPTH || --valuesLeft < 0) {
            throw new BadRecordException("The Avro data is nested more than " + ColumnType.MAX_DEPTH
                    + " deep, or has more than " + SourceRecord.MAX_BYTES + " values");
        }
        return type.kind == Schema.Type.UNION ? type.parts[index(type.parts.length)] : type;
    }

    private int index(int choices) throws IOException {
        int index = in.readIndex();
        if (index < 0 || index >= choices) {
            throw malformed("a union or an enum has no alternative " + index);
        }
        return index;
    }

    /** Moves past that many bytes, and returns where they start. */
    private int take(int length) throws IOException {
        int from = position();
        if (length < 0 || length > end - from) {
            throw new EOFException();
        }
        in.skipFixed(length);
        return from;
    }

    /** The number of items in the next block of an array or a map; 0 at its end. */
    private long nextBlock() throws IOException {
        long count = in.readLong();
        if (count < 0) {
            // The block's size in bytes.
            in.readLong();
        }
        return Math.abs(Math.max(count, -Long.MAX_VALUE));
    }

    private void skip(AvroType declared, int depth) throws IOException {
        AvroType type = enter(declared, depth);
        switch (type.kind) {
            case NULL, UNION -> {}
            case INT, LONG, ENUM -> in.readLong();
            case BOOLEAN -> take(1);
            case FLOAT -> take(Float.BYTES);
            case DOUBLE -> take(Double.BYTES);
            case FIXED -> take(type.fixedSize);
            case STRING, BYTES -> take(in.readInt());
            case RECORD -> {
                for (AvroType field : type.parts) {
                    skip(field, depth + 1);
                }
            }
            case ARRAY, MAP -> {
                for (long left = nextBlock(); left > 0; left = left > 1 ? left - 1 : nextBlock()) {
                    take(type.kind == Schema.Type.MAP ? in.readInt() : 0);
                    skip(type.parts[0], depth + 1);
                }
            }
        }
    }

    private void write(AvroType declared, boolean asNumber, int depth) throws IOException {
        AvroType type = enter(declared, depth);
        switch (type.kind) {
            case NULL, UNION -> json.raw("null");
            case BOOLEAN -> json.raw(in.readBoolean() ? "true" : "false");
            case INT, LONG -> {
                if (type.time == null || asNumber) {
                    json.number(in.readLong());
                } else {
                    type.time.write(in.readLong(), json);
                }
            }
            case FLOAT -> writeFloat(NumberOutput.toString(in.readFloat(), true));
            case DOUBLE -> writeFloat(NumberOutput.toString(in.readDouble(), true));
            case ENUM -> {
                byte[] label = type.labels[index(type.labels.length)];
                json.raw(label, 0, label.length - 1);
            }
            case STRING, BYTES -> writeBytes(type, in.readInt());
            case FIXED -> writeBytes(type, type.fixedSize);
            case RECORD -> writeRecord(type, depth);
            case ARRAY, MAP -> writeItems(type, asNumber, depth);
        }
    }

    /** JSON has no NaN and no infinity. ClickHouse reads them from strings. */
    private void writeFloat(String text) throws BadRecordException {
        if (Character.isDigit(text.charAt(text.length() - 1))) {
            json.raw(text);
        } else {
            json.string(text);
        }
    }

    private void writeBytes(AvroType type, int length) throws IOException {
        int from = take(length);
        if (type.scale != AvroType.NO_DECIMAL && type.kind != Schema.Type.STRING) {
            json.decimal(bytes, from, from + length, type.scale);
        } else if (type.uuid) {
            ByteBuffer halves = ByteBuffer.wrap(bytes, from, length);
            json.string(new UUID(halves.getLong(), halves.getLong()).toString());
        } else {
            json.string(bytes, from, from + length);
        }
    }

    private void writeRecord(AvroType type, int depth) throws IOException {
        if (type.variableDecimal) {
            int scale = in.readInt();
            int length = in.readInt();
            int from = take(length);
            json.decimal(bytes, from, from + length, scale);
            return;
        }
        json.put('{');
        for (int field = 0; field < type.parts.length; field++) {
            json.raw(type.labels[field]);
            write(type.parts[field], false, depth + 1);
            json.put(',');
        }
        json.close('}');
    }

    private void writeItems(AvroType type, boolean asNumber, int depth) throws IOException {
        boolean map = type.kind == Schema.Type.MAP;
        json.put(map ? '{' : '[');
        for (long left = nextBlock(); left > 0; left = left > 1 ? left - 1 : nextBlock()) {
            if (map) {
                int length = in.readInt();
                int from = take(length);
                json.string(bytes, from, from + length);
                json.put(':');
            }
            write(type.parts[0], asNumber, depth + 1);
            json.put(',');
        }
        json.close(map ? '}' : ']');
    }
}
