package io.hapax.kafka.decode;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.io.NumberOutput;
import io.vertx.core.json.Json;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.util.Arrays;

/**
 * Writes JSON as ClickHouse reads it: a string holds any bytes, not only UTF-8. It throws once it holds more than a record
 * may. For one thread.
 */
final class JsonWriter {
    private static final int MAX_NUMBER_BYTES = 20;
    private static final int MAX_DECIMAL_BYTES = 64;
    private static final int MAX_DECIMAL_SCALE = 200;

    private byte[] bytes = new byte[1024];
    private int size;

    byte[] bytes() {
        return bytes;
    }

    int size() {
        return size;
    }

    /** Drops all but the first bytes. */
    void truncate(int length) {
        size = length;
    }

    void put(char ascii) throws BadRecordException {
        reserve(1);
        bytes[size++] = (byte) ascii;
    }

    /** Ends an object or an array in which each element was followed by a comma. */
    void close(char bracket) throws BadRecordException {
        size -= bytes[size - 1] == ',' ? 1 : 0;
        put(bracket);
    }

    void raw(byte[] json, int from, int to) throws BadRecordException {
        reserve(to - from);
        System.arraycopy(json, from, bytes, size, to - from);
        size += to - from;
    }

    void raw(byte[] json) throws BadRecordException {
        raw(json, 0, json.length);
    }

    void raw(String json) throws BadRecordException {
        raw(json.getBytes(UTF_8));
    }

    void string(byte[] text, int from, int to) throws BadRecordException {
        put('"');
        int copied = from;
        for (int at = from; at < to; at++) {
            int next = text[at] & 0xFF;
            if (next < ' ' || next == '"' || next == '\\') {
                raw(text, copied, at);
                copied = at + 1;
                escape((char) next);
            }
        }
        raw(text, copied, to);
        put('"');
    }

    private void escape(char special) throws BadRecordException {
        put('\\');
        if (special < ' ') {
            put('u');
            digits(special >> 4, 3);
            put(Character.forDigit(special & 0xF, 16));
        } else {
            put(special);
        }
    }

    void string(byte[] text) throws BadRecordException {
        string(text, 0, text.length);
    }

    void string(String text) throws BadRecordException {
        string(text.getBytes(UTF_8));
    }

    void number(long value) throws BadRecordException {
        reserve(MAX_NUMBER_BYTES);
        size = NumberOutput.outputLong(value, bytes, size);
    }

    /** The last digits of a number that is not negative, padded with zeros. */
    void digits(long value, int width) throws BadRecordException {
        reserve(width);
        long rest = value;
        for (int at = size + width - 1; at >= size; at--, rest /= 10) {
            bytes[at] = (byte) ('0' + rest % 10);
        }
        size += width;
    }

    /** A decimal as Avro and Kafka Connect encode it: the unscaled value in big-endian two's complement. */
    void decimal(byte[] unscaled, int from, int to, int scale) throws BadRecordException {
        if (to == from || to - from > MAX_DECIMAL_BYTES || Math.abs((long) scale) > MAX_DECIMAL_SCALE) {
            throw new BadRecordException("A decimal has " + (to - from) + " bytes and the scale " + scale
                    + ", which no ClickHouse type holds");
        }
        long value = unscaled[from];
        for (int at = from + 1; at < to; at++) {
            value = value << Byte.SIZE | (unscaled[at] & 0xFF);
        }
        if (to - from > Long.BYTES || value == Long.MIN_VALUE || scale < 0) {
            raw(new BigDecimal(new BigInteger(unscaled, from, to - from), scale).toPlainString());
        } else {
            decimal(value, scale);
        }
    }

    /** Most decimals fit a long, and {@link BigDecimal} would build several objects for each. */
    private void decimal(long unscaled, int scale) throws BadRecordException {
        if (unscaled < 0) {
            put('-');
        }
        long whole = Math.abs(unscaled);
        for (int digit = 0; digit < scale; digit++) {
            whole /= 10;
        }
        number(whole);
        if (scale > 0) {
            put('.');
            digits(Math.abs(unscaled), scale);
        }
    }

    private void reserve(int length) throws BadRecordException {
        if (length > bytes.length - size) {
            if (length > SourceRecord.MAX_BYTES - size) {
                throw new BadRecordException(
                        "The decoded record is larger than the limit of " + (SourceRecord.MAX_BYTES >> 20) + " MiB");
            }
            bytes = Arrays.copyOf(bytes, Math.min(Math.max(size + length, 2 * bytes.length), SourceRecord.MAX_BYTES));
        }
    }

    /** A member's name with its quotes and colon. */
    static byte[] label(String name) {
        return (Json.encode(name) + ":").getBytes(UTF_8);
    }
}
