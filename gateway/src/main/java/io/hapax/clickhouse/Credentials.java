package io.hapax.clickhouse;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Base64;
import java.util.Map;

/** A ClickHouse account's name and password. */
public record Credentials(String user, String password) {
    /** The request headers that log in to the account. */
    public Map<String, String> headers() {
        if (user.contains(":")) {
            return Map.of("X-ClickHouse-User", user, "X-ClickHouse-Key", password);
        }
        byte[] pair = (user + ":" + password).getBytes(UTF_8);
        return Map.of("Authorization", "Basic " + Base64.getEncoder().encodeToString(pair));
    }

    @Override
    public String toString() {
        return user;
    }
}
