package io.hapax.kafka.decode;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.MissingNode;
import io.hapax.scan.FieldTree;
import io.hapax.types.ColumnType;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/**
 * Finds fields in a record's key or value, whatever its encoding, and holds each as JSON in a numbered slot. For one
 * thread.
 */
final class FieldReader {
    /** A zero and a big-endian schema id. */
    private static final int PREFIX_BYTES = 5;

    /** A one and a GUID. */
    private static final int GUID_BYTES = 17;

    private static final byte[] NULL = "null".getBytes(UTF_8);
    private static final byte[] BYTE_ORDER_MARK = "\uFEFF".getBytes(UTF_8);

    private final String part;
    private final String idHeader;
    private final Decoding decoding;
    private final FieldTree wanted;
    private final int[] spans;
    private final AvroReader avro;

    private byte[] bytes = {};
    private int at;
    private int end;
    private boolean wasAvro;

    // Neighbouring records mostly have one schema.
    private byte[] lastId = {};
    private @Nullable AvroType lastType;

    /**
     * @param part {@code key} or {@code value}
     * @param wantsNumber for each slot, whether a date or time is to stay the number that encodes it
     */
    FieldReader(String part, Decoding decoding, List<FieldTree.Wanted> fields, boolean[] wantsNumber) {
        this.part = part;
        this.idHeader = "__" + part + "_schema_id";
        this.decoding = decoding;
        this.wanted = new FieldTree(fields);
        this.spans = new int[2 * wantsNumber.length];
        this.avro = new AvroReader(spans, wantsNumber);
    }

    /** Whether the bytes were written by a registry's serializer. */
    boolean hasSchemaId(SourceRecord record, byte[] source, int from, int to) {
        return decoding.encoding() != Encoding.JSON
                && (record.header(idHeader) != null || (to - from >= PREFIX_BYTES && source[from] == 0));
    }

    /** Reads the first object in the bytes, and returns false if they hold none. */
    boolean read(SourceRecord record, byte[] source, int from, int to) throws IOException {
        bytes = source;
        at = from;
        end = to;
        wasAvro = false;
        if (hasSchemaId(record, source, from, to)) {
            byte[] header = record.header(idHeader);
            at += header == null ? PREFIX_BYTES : 0;
            if (decoding.encoding() == Encoding.AVRO_CONFLUENT) {
                readAvro(header == null ? typeOf(source, from, at) : typeOf(header, 0, header.length));
                return true;
            }
        } else if (decoding.encoding() != Encoding.JSON && part.equals("value") && from < to) {
            throw new BadRecordException(
                    "The value has no schema id: it does not start with a zero byte, and the record" + " has no header "
                            + idHeader);
        }
        trimJson();
        return next();
    }

    private AvroType typeOf(byte[] id, int from, int to) throws IOException {
        if (lastType == null || !Arrays.equals(id, from, to, lastId, 0, lastId.length)) {
            ByteBuffer in = ByteBuffer.wrap(id, from, to - from);
            if (to - from == PREFIX_BYTES && in.get() == 0) {
                lastType = decoding.requiredRegistry().byId(in.getInt());
            } else if (to - from == GUID_BYTES && in.get() == 1) {
                lastType = decoding.requiredRegistry().byGuid(new UUID(in.getLong(), in.getLong()));
            } else {
                throw new BadRecordException("The header " + idHeader + " holds neither a schema id nor a GUID");
            }
            lastId = Arrays.copyOfRange(id, from, to);
        }
        return lastType;
    }

    private void readAvro(AvroType type) throws BadRecordException {
        clear();
        avro.read(type, wanted, bytes, at, end);
        bytes = avro.json.bytes();
        at = end;
        wasAvro = true;
    }

    /** Leaves the objects of a JSONEachRow body, which may be the items of an array. */
    private void trimJson() {
        if (Arrays.equals(
                bytes, at, Math.min(end, at + BYTE_ORDER_MARK.length), BYTE_ORDER_MARK, 0, BYTE_ORDER_MARK.length)) {
            at += BYTE_ORDER_MARK.length;
        }
        skipSeparators();
        while (at < end && isWhitespace(bytes[end - 1])) {
            end--;
        }
        if (at < end && bytes[at] == '[' && bytes[end - 1] == ']') {
            at++;
            end--;
        }
    }

    private void skipSeparators() {
        while (at < end && (isWhitespace(bytes[at]) || bytes[at] == ',')) {
            at++;
        }
    }

    private static boolean isWhitespace(byte next) {
        return next == ' ' || next == '\n' || next == '\r' || next == '\t';
    }

    /** Reads the next JSON object, and returns false if there is none. */
    boolean next() throws BadRecordException {
        skipSeparators();
        if (at == end) {
            return false;
        }
        clear();
        at = bytes[at] == '{' ? wanted.readJson(bytes, at, end, spans) : FieldTree.NONE;
        if (at == FieldTree.NONE) {
            throw new BadRecordException(
                    "The " + part + " is not a well-formed JSON object in UTF-8, or is nested more than "
                            + ColumnType.MAX_DEPTH + " deep");
        }
        return true;
    }

    /** Takes the whole of a key that is not an object as the value of a slot: decoded if it has a schema id, else as a string. */
    void writeWhole(SourceRecord record, byte[] key, int slot, JsonWriter out) throws IOException {
        if (!hasSchemaId(record, key, 0, key.length)) {
            out.string(key);
        } else if (decoding.encoding() == Encoding.AVRO_CONFLUENT) {
            read(record, key, 0, key.length);
            copy(slot, out);
        } else {
            int from = record.header(idHeader) == null ? PREFIX_BYTES : 0;
            out.raw(ConnectTypes.parse(key, from, key.length).toString());
        }
    }

    void clear() {
        Arrays.fill(spans, FieldTree.NONE);
    }

    /** Whether the fields came from Avro, whose dates, times and decimals are decoded already. */
    boolean wasAvro() {
        return wasAvro;
    }

    boolean has(int slot) {
        return spans[2 * slot] != FieldTree.NONE;
    }

    /** Whether the field is there and is not null. */
    boolean hasValue(int slot) {
        return has(slot) && !is(slot, NULL);
    }

    boolean is(int slot, byte[] json) {
        return has(slot) && Arrays.equals(bytes, spans[2 * slot], spans[2 * slot + 1], json, 0, json.length);
    }

    int sizeOf(int slot) {
        return spans[2 * slot + 1] - spans[2 * slot];
    }

    void copy(int slot, JsonWriter out) throws BadRecordException {
        out.raw(bytes, spans[2 * slot], spans[2 * slot + 1]);
    }

    /** The field's JSON, without a copy. */
    ByteBuffer json(int slot) {
        return ByteBuffer.wrap(bytes, spans[2 * slot], sizeOf(slot));
    }

    /** The field as a tree; a missing node if it is not there. */
    JsonNode node(int slot) throws BadRecordException {
        return has(slot) ? ConnectTypes.parse(bytes, spans[2 * slot], spans[2 * slot + 1]) : MissingNode.getInstance();
    }
}
