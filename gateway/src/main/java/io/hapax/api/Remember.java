package io.hapax.api;

import com.fasterxml.jackson.annotation.JsonCreator;
import com.fasterxml.jackson.annotation.JsonValue;
import java.time.Duration;
import java.util.Locale;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * How long a key counts as known.
 *
 * @param text {@code stored}, {@code forever}, or a window such as {@code 30d}
 */
public record Remember(@JsonValue String text) {
    private static final Pattern WINDOW = Pattern.compile("([1-9]\\d{0,8})([dhms])");

    /** Until its row is removed or lost. */
    public static final Remember STORED = new Remember("stored");

    /** Whatever becomes of its row. */
    public static final Remember FOREVER = new Remember("forever");

    @JsonCreator(mode = JsonCreator.Mode.DELEGATING)
    public Remember {
        text = text.toLowerCase(Locale.ROOT);
        if (!text.equals("stored")
                && !text.equals("forever")
                && !WINDOW.matcher(text).matches()) {
            throw new IllegalArgumentException("must be stored, forever, or a window such as 30d, 12h, 15m or 90s");
        }
    }

    /** With a window, keys are known as under {@link #STORED}, and forgotten some time after it has passed. */
    public Optional<Duration> window() {
        Matcher window = WINDOW.matcher(text);
        if (!window.matches()) {
            return Optional.empty();
        }
        long count = Long.parseLong(window.group(1));
        return Optional.of(
                switch (window.group(2)) {
                    case "d" -> Duration.ofDays(count);
                    case "h" -> Duration.ofHours(count);
                    case "m" -> Duration.ofMinutes(count);
                    default -> Duration.ofSeconds(count);
                });
    }

    @Override
    public String toString() {
        return text;
    }
}
