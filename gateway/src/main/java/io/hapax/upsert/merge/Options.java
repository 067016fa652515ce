package io.hapax.upsert.merge;

import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.ErrorCode;
import java.time.DateTimeException;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Function;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Reads a declaration's options, and gathers all that is wrong so that one error can name it. For one thread. */
final class Options {
    private static final Pattern DURATION = Pattern.compile("(\\d{1,9}) ?([a-z]*)");

    private final Map<String, String> given;
    private final Set<String> unread;
    private final List<String> problems = new ArrayList<>();

    Options(Map<String, String> given) {
        this.given = given;
        this.unread = new TreeSet<>(given.keySet());
    }

    Optional<String> text(String name) {
        unread.remove(name);
        return Optional.ofNullable(given.get(name));
    }

    /** The names of all given options. */
    Set<String> all() {
        return given.keySet();
    }

    List<String> names(String name) {
        return text(name).stream()
                .flatMap(list -> Arrays.stream(list.split(",", -1)))
                .map(String::strip)
                .toList();
    }

    int number(String name, int byDefault, int least, int most) {
        return parsed(name, byDefault, "a whole number from " + least + " to " + most, text -> {
            int number = Integer.parseInt(text);
            return Optional.of(number).filter(any -> number >= least && number <= most);
        });
    }

    boolean flag(String name) {
        return parsed(
                name,
                false,
                "true or false",
                text -> Optional.of(Boolean.valueOf(text))
                        .filter(flag -> flag.toString().equalsIgnoreCase(text)));
    }

    <E extends Enum<E>> E choice(String name, E byDefault) {
        List<E> all = List.of(byDefault.getDeclaringClass().getEnumConstants());
        return parsed(
                name,
                byDefault,
                "one of " + spell(all),
                text -> all.stream()
                        .filter(any -> any.name().equalsIgnoreCase(text))
                        .findFirst());
    }

    Duration duration(String name, Duration byDefault) {
        return parsed(name, byDefault, "a time from 1 s to 3650 d, such as '7 d' or '12 h'", text -> {
            Matcher parts = DURATION.matcher(text.toLowerCase(Locale.ROOT));
            return Optional.of(parts)
                    .filter(Matcher::matches)
                    .map(any -> Duration.of(Long.parseLong(parts.group(1)), unit(parts.group(2))))
                    .filter(time -> time.toSeconds() >= 1 && time.toDays() <= 3650);
        });
    }

    private static ChronoUnit unit(String label) {
        return switch (label) {
            case "d", "day", "days" -> ChronoUnit.DAYS;
            case "h", "hour", "hours" -> ChronoUnit.HOURS;
            case "m", "min", "minute", "minutes" -> ChronoUnit.MINUTES;
            case "s", "sec", "secs", "second", "seconds" -> ChronoUnit.SECONDS;
            case "", "ms", "milli", "millis", "millisecond", "milliseconds" -> ChronoUnit.MILLIS;
            default -> throw new IllegalArgumentException(label);
        };
    }

    /** The parser may also throw to say that the text is invalid. */
    <T> T parsed(String name, T byDefault, String expected, Function<String, Optional<T>> parser) {
        Optional<T> value;
        try {
            value = text(name).map(String::strip).map(parser).orElse(Optional.of(byDefault));
        } catch (IllegalArgumentException | DateTimeException invalid) {
            value = Optional.empty();
        }
        require(value.isPresent(), "option '%s' must be %s, not '%s'".formatted(name, expected, given.get(name)));
        return value.orElse(byDefault);
    }

    void require(boolean rule, String problem) {
        if (!rule) {
            problems.add(problem);
        }
    }

    /** To be called once every option that applies has been read. */
    void finish() throws ClickHouseException {
        unread.forEach(name -> problems.add("option '" + name + "' is unknown, or does not apply to this table"));
        throwProblems();
    }

    void throwProblems() throws ClickHouseException {
        if (!problems.isEmpty()) {
            throw ErrorCode.BAD_ARGUMENTS.because(String.join("; ", problems));
        }
    }

    static String spell(Object choice) {
        return choice.toString().toLowerCase(Locale.ROOT);
    }
}
