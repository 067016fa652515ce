package io.hapax.auth;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.api.UnavailableException;
import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.clickhouse.Credentials;
import io.hapax.clickhouse.ErrorCode;
import io.hapax.clickhouse.Request;
import io.hapax.clickhouse.TtlCache;
import io.hapax.clickhouse.UrlParameters;
import io.hapax.cluster.Peer;
import io.netty.util.NetUtil;
import io.vertx.core.MultiMap;
import io.vertx.core.http.HttpServerRequest;
import java.io.IOException;
import java.net.InetAddress;
import java.time.Duration;
import java.util.Base64;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Decides which account a request may try to log in to; ClickHouse checks the password. ClickHouse sees only the
 * gateway's address, so an account without a password is for clients on the gateway's own machine. Thread-safe.
 */
public final class Logins {
    private static final String DEFAULT_USER = "default";

    private final ClickHouse clickHouse;
    private final @Nullable Credentials engine;
    private final PeerCheck peers;
    private final TtlCache<String, Boolean> passwordless = new TtlCache<>(Duration.ofSeconds(30));

    /** Throws unless the {@link Peer#TOKEN} header comes from a gateway. */
    public interface PeerCheck {
        void check(String token) throws IOException;
    }

    public Logins(ClickHouse clickHouse, @Nullable Credentials engine, PeerCheck peers) {
        this.peers = peers;
        this.clickHouse = clickHouse;
        this.engine = engine;
    }

    /**
     * The credentials to give ClickHouse for this request. It may block, so it is not for event loops.
     *
     * @throws ClickHouseException if the request may not log in
     */
    public Credentials of(HttpServerRequest request) throws IOException {
        return of(
                request.headers(),
                UrlParameters.of(request.uri()),
                request.remoteAddress().hostAddress());
    }

    /** The request's path and query without the credentials, which are forwarded as headers. */
    public static String uriWithoutCredentials(HttpServerRequest request) throws ClickHouseException {
        return request.path() + UrlParameters.of(request.uri()).relayed();
    }

    public Credentials of(MultiMap headers, UrlParameters parameters, String clientAddress) throws IOException {
        Credentials given = given(headers, parameters);
        String token = headers.get(Peer.TOKEN);
        if (token != null) {
            // The forwarding gateway has applied these rules, and only it knew the client's address.
            peers.check(token);
            return given;
        }
        if (!isLoopback(clientAddress)) {
            if (given.password().isEmpty() || isEngineDefault(given) || takesAnyPassword(given.user())) {
                throw refused("a client on another machine needs an account with a password");
            }
            return given;
        }
        if (engine != null && isEngineDefault(given) && given.password().isEmpty()) {
            if (!isOwnSite(headers)) {
                throw refused("the embedded ClickHouse takes no request without a password from another site's page, "
                        + "or under a host name other than localhost");
            }
            return engine;
        }
        return given;
    }

    public boolean isForEmbeddedEngine() {
        return engine != null;
    }

    private boolean isEngineDefault(Credentials given) {
        return engine != null && given.user().equals(DEFAULT_USER);
    }

    private static Credentials given(MultiMap headers, UrlParameters parameters) throws ClickHouseException {
        String user = header(headers, "X-ClickHouse-User");
        String key = header(headers, "X-ClickHouse-Key");
        String authorization = header(headers, "Authorization");
        boolean hasAuthorization = !authorization.isEmpty() && !authorization.equals("never");
        boolean inUrl =
                parameters.get("user").isPresent() || parameters.get("password").isPresent();
        if (!user.isEmpty() || !key.isEmpty()) {
            if (hasAuthorization || inUrl) {
                throw refused("X-ClickHouse-User and X-ClickHouse-Key cannot be combined with other credentials");
            }
            return checked(user, key);
        }
        if (hasAuthorization && !inUrl) {
            return basic(authorization);
        }
        return checked(
                parameters.get("user").orElse(DEFAULT_USER),
                parameters.get("password").orElse(""));
    }

    /** The value as UTF-8, where HTTP has read it as Latin-1. */
    public static String header(MultiMap headers, String name) {
        return new String(Objects.requireNonNullElse(headers.get(name), "").getBytes(ISO_8859_1), UTF_8);
    }

    private static Credentials basic(String authorization) throws ClickHouseException {
        if (!authorization.regionMatches(true, 0, "Basic ", 0, 6)) {
            throw refused("the only Authorization scheme supported is Basic");
        }
        try {
            byte[] decoded =
                    Base64.getDecoder().decode(authorization.substring(6).strip());
            String[] pair = new String(decoded, UTF_8).split(":", 2);
            return checked(pair[0], pair.length == 2 ? pair[1] : "");
        } catch (IllegalArgumentException e) {
            throw refused("the Authorization header is not valid Base64");
        }
    }

    private static Credentials checked(String user, String password) throws ClickHouseException {
        // A name with a colon is sent in X-ClickHouse-User and X-ClickHouse-Key, which take only visible ASCII.
        if (user.isEmpty() || (user.contains(":") && !(user + password).matches("[!-~]*"))) {
            throw refused("the user name is empty or cannot be relayed");
        }
        return new Credentials(user, password);
    }

    /** An account declared with {@code no_password} accepts every password, the empty one included. */
    private boolean takesAnyPassword(String user) throws IOException {
        return passwordless.get(user, () -> {
            try {
                clickHouse.text(Request.of("SELECT 1").as(new Credentials(user, "")));
                return true;
            } catch (ClickHouseException e) {
                if (e.isLoginRefused()) {
                    return false;
                }
                throw new UnavailableException("Cannot tell whether the account has a password: code " + e.code());
            }
        });
    }

    /** DNS rebinding makes a foreign page same-origin, but its Host header still gives it away. */
    private static boolean isOwnSite(MultiMap headers) {
        String host = Objects.requireNonNullElse(headers.get("Host"), "localhost");
        String name = host.replaceFirst(":\\d+$", "");
        String origin = headers.get("Origin");
        String site = headers.get("Sec-Fetch-Site");
        return (name.equalsIgnoreCase("localhost") || isLoopback(name))
                && (origin == null || origin.equals("http://" + host) || origin.equals("https://" + host))
                && (site == null || site.equals("same-origin") || site.equals("none"));
    }

    private static boolean isLoopback(String literal) {
        InetAddress address = NetUtil.createInetAddressFromIpAddressString(literal);
        return address != null && address.isLoopbackAddress();
    }

    private static ClickHouseException refused(String reason) {
        return ErrorCode.AUTHENTICATION_FAILED.because(reason);
    }
}
