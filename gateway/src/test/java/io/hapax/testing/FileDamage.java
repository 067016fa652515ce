package io.hapax.testing;

import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Random;
import java.util.stream.Stream;

/** What may have happened to a stopped gateway's files. */
public enum FileDamage {
    DELETED,
    TRUNCATED,
    CORRUPTED;

    /** Files are padded with zeros, so damage to their first bytes is the surest to hit something. */
    private static final int REACH_BYTES = 32;

    /** Damages about half of the files below the directory, so that some are whole beside a damaged neighbour. */
    public void apply(Path directory, Random random) throws IOException {
        try (Stream<Path> files = Files.walk(directory)) {
            for (Path file : files.filter(Files::isRegularFile).sorted().toList()) {
                if (random.nextBoolean()) {
                    damage(file, random.nextInt(REACH_BYTES));
                }
            }
        }
    }

    private void damage(Path path, int position) throws IOException {
        if (this == DELETED) {
            Files.delete(path);
            return;
        }
        try (var file = new RandomAccessFile(path.toFile(), "rw")) {
            if (this == TRUNCATED) {
                file.setLength(position);
            } else {
                file.seek(position);
                int original = file.read();
                file.seek(position);
                file.write(original ^ 1);
            }
        }
    }
}
