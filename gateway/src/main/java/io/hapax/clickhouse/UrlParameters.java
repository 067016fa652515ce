package io.hapax.clickhouse;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.URLDecoder;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.StringJoiner;
import java.util.function.Predicate;
import java.util.stream.Stream;

/**
 * The parameters of a URL, read as ClickHouse reads them. Where a repeated name could be taken two ways, only the first
 * is kept, also in what is relayed, so that the gateway and ClickHouse cannot disagree.
 */
public final class UrlParameters {
    public static final String QUERY_PARAMETER = "param_";

    /** All other names are settings, except those of query parameters. */
    private static final Set<String> RESERVED =
            Set.of(("query database default_format query_id user password quota_key role"
                            + " session_id session_timeout session_check close_session compress decompress stacktrace buffer_size"
                            + " wait_end_of_query client_protocol_version")
                    .split(" "));

    public static final UrlParameters NONE = new UrlParameters(List.of());

    private final List<Pair> pairs;

    /** The value has one char per byte, since rows in a URL need not be UTF-8. */
    private record Pair(String name, String value, String encoded) {
        byte[] bytes() {
            return value.getBytes(ISO_8859_1);
        }

        String text() {
            return new String(bytes(), UTF_8);
        }
    }

    private UrlParameters(List<Pair> pairs) {
        this.pairs = pairs;
    }

    public static UrlParameters of(String uri) throws ClickHouseException {
        int fragment = uri.indexOf('#');
        String located = fragment < 0 ? uri : uri.substring(0, fragment);
        int start = located.indexOf('?');
        if (start < 0) {
            return NONE;
        }
        var pairs = new ArrayList<Pair>();
        var seen = new HashSet<String>();
        for (String encoded : located.substring(start + 1).split("&", -1)) {
            String[] halves = encoded.split("=", 2);
            String name = new String(decode(halves[0]).getBytes(ISO_8859_1), UTF_8);
            name = name.startsWith("\uFEFF") ? name.replaceFirst("^\uFEFF+", "") : name;
            if (!name.isEmpty() && (seen.add(name) || name.equals("role") || isSetting(name))) {
                pairs.add(new Pair(name, decode(halves.length == 2 ? halves[1] : ""), encoded));
            }
        }
        return new UrlParameters(pairs);
    }

    private static String decode(String encoded) throws ClickHouseException {
        try {
            return URLDecoder.decode(encoded, ISO_8859_1);
        } catch (IllegalArgumentException e) {
            throw ErrorCode.BAD_ARGUMENTS.because("the URL has a % that two hexadecimal digits do not follow");
        }
    }

    private static boolean isSetting(String name) {
        return !RESERVED.contains(name) && !name.startsWith(QUERY_PARAMETER);
    }

    private Stream<Pair> named(String name) {
        return pairs.stream().filter(pair -> pair.name().equals(name));
    }

    public Optional<String> get(String name) {
        for (Pair pair : pairs) {
            if (pair.name().equals(name)) {
                return Optional.of(pair.text());
            }
        }
        return Optional.empty();
    }

    public List<String> all(String name) {
        return named(name).map(Pair::text).toList();
    }

    public boolean isOn(String name) {
        return get(name).filter(value -> !value.equals("0")).isPresent();
    }

    public boolean namesOtherDialect() {
        return named("dialect").anyMatch(pair -> !pair.text().equals("clickhouse"));
    }

    public byte[] query() {
        return named("query").findFirst().map(Pair::bytes).orElse(new byte[0]);
    }

    /** In the order of the URL. A repeated name has its last value. */
    public Map<String, String> matching(Predicate<String> names) {
        var values = new LinkedHashMap<String, String>();
        for (Pair pair : pairs) {
            if (names.test(pair.name())) {
                values.put(pair.name(), pair.text());
            }
        }
        return values;
    }

    public Map<String, String> settings() {
        return matching(UrlParameters::isSetting);
    }

    /** These parameters and one more setting, which wins over earlier ones of its name. */
    public UrlParameters withSetting(String name, String value) {
        var all = new ArrayList<>(pairs);
        all.add(new Pair(name, value, name + "=" + value));
        return new UrlParameters(all);
    }

    public UrlParameters without(String name) {
        return new UrlParameters(
                pairs.stream().filter(pair -> !pair.name().equals(name)).toList());
    }

    /** The query string to relay, which leaves the credentials to the headers. */
    public String relayed() {
        var query = new StringJoiner("&", "?", "").setEmptyValue("");
        pairs.stream()
                .filter(pair -> !pair.name().equals("user") && !pair.name().equals("password"))
                .forEach(pair -> query.add(pair.encoded()));
        return query.toString();
    }
}
