package io.hapax.load.traffic;

import static java.nio.charset.StandardCharsets.US_ASCII;

import io.hapax.rows.Keys;
import java.math.BigDecimal;
import java.time.LocalDateTime;
import java.time.format.DateTimeFormatter;
import java.util.List;
import java.util.Locale;
import java.util.Random;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/**
 * Rows of the billing example, about 225 bytes each as JSON. A row is a function of its number, so any part of a history
 * can be sent again and any table can be checked. Keys look like random UUIDs and differ for every number.
 */
public final class Billing {
    public static final List<String> KEY = List.of("metric_id");
    public static final String FORMAT = "JSONEachRow";

    private static final int KEY_BYTES = 36;
    private static final byte[] HEAD = "{\"metric_id\":\"".getBytes(US_ASCII);
    private static final byte[] HEX = "0123456789abcdef".getBytes(US_ASCII);

    /** Enough different rows that no branch predictor learns them, rendered once so that making load costs little. */
    private static final int VARIANTS = 4096;

    private static final List<Usage> USAGES = usages();
    private static final byte[][] TAILS = USAGES.stream().map(Usage::json).toArray(byte[][]::new);

    /** All of a row but its key. */
    public record Usage(
            String customer,
            LocalDateTime usedAt,
            String meter,
            String region,
            String resource,
            BigDecimal quantity,
            BigDecimal unitPrice) {

        public BigDecimal amount() {
            return quantity.multiply(unitPrice);
        }

        private byte[] json() {
            String time = usedAt.format(DateTimeFormatter.ofPattern("uuuu-MM-dd HH:mm:ss", Locale.ROOT));
            return """
                    ","customer":"%s","used_at":"%s","meter":"%s","region":"%s","resource":"%s",\
                    "quantity":%s,"unit_price":%s,"amount":%s}
                    """.formatted(customer, time, meter, region, resource, quantity, unitPrice, amount())
                    .getBytes(US_ASCII);
        }
    }

    private Billing() {}

    /** The times span two months, so that every batch writes to two partitions. */
    private static List<Usage> usages() {
        var random = new Random(1);
        List<String> meters = List.of("api_calls", "cpu", "egress_gb", "storage", "tokens");
        List<String> regions = List.of("eu-west-1", "us-east-2", "ap-south-1");
        return Stream.generate(() -> new Usage(
                        "customer-" + random.nextInt(1000),
                        LocalDateTime.of(2026, 3, 30, 0, 0).plusSeconds(random.nextInt(4 * 86_400)),
                        meters.get(random.nextInt(meters.size())),
                        regions.get(random.nextInt(regions.size())),
                        "vm-" + random.nextInt(10_000_000),
                        BigDecimal.valueOf(1 + random.nextInt(300)),
                        BigDecimal.valueOf(1 + random.nextInt(500), 4)))
                .limit(VARIANTS)
                .toList();
    }

    public static long[] range(long from, long to) {
        return LongStream.range(from, to).toArray();
    }

    public static byte[] json(long[] numbers) {
        int size = 0;
        for (long number : numbers) {
            size += HEAD.length + KEY_BYTES + TAILS[variant(number)].length;
        }
        var body = new byte[size];
        int at = 0;
        for (long number : numbers) {
            byte[] tail = TAILS[variant(number)];
            System.arraycopy(HEAD, 0, body, at, HEAD.length);
            writeKey(number, body, at + HEAD.length);
            at += HEAD.length + KEY_BYTES;
            System.arraycopy(tail, 0, body, at, tail.length);
            at += tail.length;
        }
        return body;
    }

    /** The keys that a scanner finds in {@link #json}. */
    public static Keys keys(long[] numbers) {
        var bytes = new byte[numbers.length * (1 + KEY_BYTES)];
        var ends = new int[numbers.length];
        for (int i = 0, at = 0; i < numbers.length; at = ends[i++]) {
            bytes[at] = KEY_BYTES;
            writeKey(numbers[i], bytes, at + 1);
            ends[i] = at + 1 + KEY_BYTES;
        }
        return new Keys(bytes, ends, numbers.length);
    }

    public static String key(long number) {
        var key = new byte[KEY_BYTES];
        writeKey(number, key, 0);
        return new String(key, US_ASCII);
    }

    public static Usage usage(long number) {
        return USAGES.get(variant(number));
    }

    /** What the rows {@code [from, to)} cost together. */
    static BigDecimal amount(long from, long to) {
        return LongStream.range(from, to)
                .mapToObj(number -> usage(number).amount())
                .reduce(BigDecimal.ZERO, BigDecimal::add);
    }

    private static int variant(long number) {
        return (int) scramble(number) & (VARIANTS - 1);
    }

    private static void writeKey(long number, byte[] target, int at) {
        long high = scramble(number);
        long low = scramble(high);
        writeHex(high >>> 32, target, at, 8);
        writeHex(high >>> 16, target, at + 9, 4);
        writeHex(high, target, at + 14, 4);
        writeHex(low >>> 48, target, at + 19, 4);
        writeHex(low, target, at + 24, 12);
        target[at + 8] = target[at + 13] = target[at + 18] = target[at + 23] = '-';
    }

    private static void writeHex(long value, byte[] target, int at, int digits) {
        for (int i = 0; i < digits; i++) {
            target[at + i] = HEX[(int) (value >>> (4 * i)) & 15];
        }
    }

    /** Each step can be undone, so no two numbers give the same result. */
    static long scramble(long number) {
        long mixed = (number + 1) * 0x9E37_79B9_7F4A_7C15L;
        mixed = (mixed ^ (mixed >>> 29)) * 0xBF58_476D_1CE4_E5B9L;
        return mixed ^ (mixed >>> 32);
    }
}
