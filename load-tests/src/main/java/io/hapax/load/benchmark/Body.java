package io.hapax.load.benchmark;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.hapax.load.micro.Sample;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;

/** A request body in any format whose keys hold {@link Sample#MARKER}. For one thread. */
final class Body {
    /** Shared, since bodies in several formats hold the same rows. It stays as long as the marker. */
    private static final AtomicInteger SERIAL = new AtomicInteger(10_000_000);

    private final byte[] bytes;
    private final int[] markers;

    Body(byte[] bytes) {
        this.bytes = bytes;
        markers = Pattern.compile(Sample.MARKER)
                .matcher(new String(bytes, ISO_8859_1))
                .results()
                .mapToInt(MatchResult::start)
                .toArray();
    }

    int size() {
        return bytes.length;
    }

    byte[] current() {
        return bytes;
    }

    /** The same array every time, now with keys that no body has had. */
    byte[] renewed() {
        byte[] serial = Integer.toString(SERIAL.getAndIncrement()).getBytes(ISO_8859_1);
        for (int at : markers) {
            System.arraycopy(serial, 0, bytes, at, serial.length);
        }
        return bytes;
    }
}
