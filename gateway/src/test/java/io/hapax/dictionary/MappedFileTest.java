package io.hapax.dictionary;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import com.sun.management.UnixOperatingSystemMXBean;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Random;
import java.util.stream.LongStream;
import java.util.zip.CRC32C;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Works where two mappings meet, at the end of a gigabyte hole. */
class MappedFileTest {
    private static final long SEAM = MappedFile.SEGMENT_BYTES;
    private static final long SEAM_WORD = SEAM / Long.BYTES;

    private MappedFile file;

    @BeforeEach
    void growPastTheSeam(@TempDir Path directory) throws IOException {
        Path path = directory.resolve("file");
        try (var hole = new RandomAccessFile(path.toFile(), "rw")) {
            hole.setLength(SEAM - 1000);
        }
        file = new MappedFile(path);
        file.adopt(SEAM - 1000);
        file.ensure(SEAM + 1000);
    }

    @AfterEach
    void close() throws IOException {
        file.clear();
        file.close();
    }

    @Test
    void bytesCrossTheSeamAtEveryOffset() {
        var random = new Random(1);
        var bytes = new byte[37];
        var copy = new byte[bytes.length];
        for (long at = SEAM - bytes.length; at <= SEAM; at++) {
            random.nextBytes(bytes);
            file.write(at, bytes, 0, bytes.length);
            file.read(at, copy, copy.length);
            assertThat(copy).isEqualTo(bytes);
            assertThat(file.matches(at, bytes, 0, bytes.length)).isTrue();
            for (int i = 0; i < copy.length; i++) {
                copy[i] ^= 1;
                assertThat(file.matches(at, copy, 0, copy.length)).isFalse();
                copy[i] ^= 1;
            }

            var expected = new CRC32C();
            var actual = new CRC32C();
            expected.update(bytes);
            file.addTo(actual, at, at + bytes.length);
            assertThat(actual.getValue()).isEqualTo(expected.getValue());
        }
    }

    @Test
    void aGapOpensAcrossTheSeam() {
        putWords(1, 2, 3, 4, 5, 0, 6, 0);
        assertThat(file.openGap(SEAM_WORD - 3)).isEqualTo(SEAM_WORD + 1);
        assertThat(words()).containsExactly(1, 2, 2, 3, 4, 5, 6, 0);
    }

    @Test
    void aShiftCrossesTheSeam() {
        putWords(1, 2, 3, 4, 5, 6, 0, 0);
        file.shift(SEAM - 3 * Long.BYTES, SEAM + 2 * Long.BYTES, 2 * Long.BYTES);
        assertThat(words()).containsExactly(1, 0, 0, 2, 3, 4, 5, 6);
    }

    @Test
    void noDescriptorStaysOpen(@TempDir Path directory) throws IOException {
        var system = (UnixOperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean();
        long before = system.getOpenFileDescriptorCount();
        var files = new ArrayList<MappedFile>();

        for (int i = 0; i < 500; i++) {
            files.add(new MappedFile(directory.resolve(i + ".keys")));
            files.get(i).ensure(Long.BYTES);
            files.get(i).putWord(0, i);
        }

        // Other tests' connections come and go meanwhile.
        assertThat(system.getOpenFileDescriptorCount()).isLessThan(before + 250);
        assertThat(files.get(499).getWord(0)).isEqualTo(499);
    }

    @Test
    void aFileThatWasDeletedOrReplacedKeepsItsBytesAndDoesNotGrow(@TempDir Path directory) throws IOException {
        Path path = directory.resolve("keys");
        try (var small = new MappedFile(path)) {
            small.ensure(Long.BYTES);
            small.putWord(0, 7);

            Files.delete(path);
            assertThatIOException().isThrownBy(() -> small.ensure(1 << 20));
            Files.createFile(path);
            assertThatIOException().isThrownBy(() -> small.ensure(1 << 20)).withMessageContaining("replaced");

            assertThat(small.getWord(0)).isEqualTo(7);
        }
    }

    private void putWords(long... words) {
        for (int i = 0; i < words.length; i++) {
            file.putWord(SEAM_WORD - 4 + i, words[i]);
        }
    }

    private long[] words() {
        return LongStream.range(SEAM_WORD - 4, SEAM_WORD + 4).map(file::getWord).toArray();
    }
}
