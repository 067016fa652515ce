package io.hapax.dictionary;

import static io.hapax.dictionary.SampleKeys.empty;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.hapax.rows.Keys;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.zip.CRC32C;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class KeyRecordsTest {
    /** A UUID's text as a String in RowBinary. */
    private static final String KEY = "$01234567-89ab-cdef-fedc-ba9876543210";

    @TempDir
    Path directory;

    private static byte[] recordsOf(KeyDictionary dictionary) throws IOException {
        var out = new ByteArrayOutputStream();
        dictionary.export(0, 0, dictionary.end(0).count(), out);
        return out.toByteArray();
    }

    /** Users' databases hold such records. */
    @Test
    void aUuidsTextTakesSixteenBytes() throws IOException {
        try (var dictionary = empty(directory, 1)) {
            dictionary.resolve(SampleKeys.of(List.of(KEY)));

            assertThat(HexFormat.of().formatHex(recordsOf(dictionary)))
                    .isEqualTo("a500" + "24" + "8091a2b3c4d5e6f7" + "7f6e5d4c3b2a1908");
        }
    }

    @Test
    void keysThatDifferFromAUuidInAnyOneByteStayApartAndComeBackWhole() throws IOException {
        var keys = new ArrayList<byte[]>();
        byte[] original = KEY.getBytes(UTF_8);
        keys.add(original);
        for (int at = 0; at < original.length; at++) {
            for (int change = 1; change < 256; change++) {
                byte[] key = original.clone();
                key[at] ^= (byte) change;
                keys.add(key);
            }
        }
        Keys sent = Keys.of(keys.toArray(byte[][]::new));

        // Most of the keys share a hash, so only their records tell them apart.
        KeyHasher weak = (bytes, from, length) -> (long) bytes[from + length - 1] << 56 | (long) bytes[from + 9] << 48;
        try (var dictionary = KeyDictionary.open(directory, List.of(BucketEnd.EMPTY), weak)) {
            Resolved resolved = dictionary.resolve(sent);
            byte[] records = recordsOf(dictionary);
            Keys read = KeyRecords.read(records, 0, records.length);

            assertThat(resolved.added()).isEqualTo(keys.size());
            assertThat(dictionary.find(sent)).isEqualTo(resolved.ids());
            for (int i = 0; i < keys.size(); i++) {
                assertThat(dictionary.key(resolved.ids()[i])).isEqualTo(keys.get(i));
                assertThat(Arrays.copyOfRange(read.bytes(), read.start(i), read.end(i)))
                        .isEqualTo(keys.get(i));
            }
        }
    }

    /** Release 0.2.0 packed no key, and its checkpoints hold that file's size and checksum. */
    @Test
    void aFileOfPlainRecordsHasTheSameEndAndIsReadAndExtended() throws IOException {
        Keys keys = SampleKeys.of(List.of("a", KEY, "b", "tenant" + KEY));
        byte[] plain = ("\1a" + (char) 37 + KEY + "\1b" + (char) 43 + "tenant" + KEY).getBytes(UTF_8);
        var checksum = new CRC32C();
        checksum.update(plain);
        List<BucketEnd> ends;
        try (var dictionary = empty(directory, 1)) {
            dictionary.resolve(keys);
            ends = dictionary.ends();
        }
        Files.write(directory.resolve("0.keys"), plain);

        try (var dictionary = KeyDictionary.open(directory, ends)) {
            assertThat(ends.get(0).bytes()).isEqualTo(plain.length);
            assertThat(ends.get(0).keyChecksum()).isEqualTo((int) checksum.getValue());
            assertThat(dictionary.resolve(SampleKeys.of(List.of("other" + KEY))).ids())
                    .containsExactly(4);
            assertThat(dictionary.find(keys)).containsExactly(0, 1, 2, 3);
        }
    }

    @Test
    void noFlippedBitInAPackedRecordGoesUnnoticed() throws IOException {
        Keys keys = SampleKeys.of(List.of(KEY, "tenant" + KEY));
        List<BucketEnd> ends;
        byte[] records;
        try (var dictionary = empty(directory, 1)) {
            dictionary.resolve(keys);
            ends = dictionary.ends();
            records = recordsOf(dictionary);
        }
        for (int bit = 0; bit < Byte.SIZE * records.length; bit++) {
            byte[] damaged = records.clone();
            damaged[bit / Byte.SIZE] ^= (byte) (1 << bit % Byte.SIZE);
            Files.write(directory.resolve("0.keys"), damaged);

            try (var dictionary = KeyDictionary.open(directory, ends)) {
                assertThat(dictionary.keyCount()).as("bit %d", bit).isZero();
            }
        }
    }

    @Test
    void recordsThatAreCutShortGiveNoKeys() {
        byte[] records = HexFormat.of().parseHex("a50024" + "00".repeat(16));

        assertThat(KeyRecords.read(records, 0, records.length).count()).isOne();
        for (int length = 1; length < records.length; length++) {
            assertThat(KeyRecords.read(records, 0, length).count()).isZero();
        }
    }
}
