package io.hapax.cluster;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.hapax.clickhouse.ClickHouse;
import io.hapax.clickhouse.Reply;
import io.hapax.clickhouse.Request;
import io.hapax.concurrent.Scheduler;
import io.hapax.concurrent.WakeUp;
import io.vertx.core.Future;
import io.vertx.core.MultiMap;
import io.vertx.core.Vertx;
import io.vertx.core.http.HttpClientRequest;
import io.vertx.core.http.HttpServerRequest;
import java.io.IOException;
import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Another gateway. A thread long-polls its state, and each reply is a heartbeat that renews its leases. They expire
 * when two polls in a row fail: at once if the peer is dead, and after five seconds if it is frozen. Failures are
 * counted instead of seconds, so that a gateway that was itself paused does not declare all its peers dead.
 * Thread-safe.
 */
public final class Peer {
    /** Authenticates a request or response as coming from a gateway. */
    public static final String TOKEN = "X-Hapax-Token";
    /** How many gateways have forwarded a client's request. */
    public static final String HOPS = "X-Hapax-Hops";

    /** How long a poll waits for a change. */
    static final Duration HEARTBEAT_INTERVAL = Duration.ofMillis(500);

    private static final Logger LOG = LoggerFactory.getLogger(Peer.class);
    private static final Duration HEARTBEAT_TIMEOUT = Duration.ofMillis(2500);
    private static final int FAILURES_TO_EXPIRE = 2;
    /** A peer's state gets this old only if this process was paused. */
    private static final Duration STALE = Duration.ofSeconds(7);

    private static final Duration PROBE_INTERVAL = Duration.ofSeconds(1);
    private static final Duration LEAVING_GRACE = Duration.ofSeconds(30);

    final Registry.Member member;
    private final Vertx vertx;
    private final Scheduler scheduler;
    private final String ownToken;
    private final String peerToken;
    private final Runnable onChange;
    private final WakeUp wakeUp = new WakeUp();

    /** Clients for earlier certificates, which may still have requests in progress. */
    private final List<ClickHouse> retired = new ArrayList<>();

    private volatile String certificates;
    private volatile ClickHouse client;
    private volatile @Nullable GatewayState state;
    private volatile boolean probed;
    private volatile long lastHeardNanos;
    private volatile boolean closed;

    Peer(Vertx vertx, Scheduler scheduler, PeerIdentity self, Registry.Member member, Runnable onChange)
            throws GeneralSecurityException {
        this.vertx = vertx;
        this.scheduler = scheduler;
        this.member = member;
        this.onChange = onChange;
        this.ownToken = self.tokenOf(self.id, member);
        this.peerToken = self.tokenOf(member.id(), member);
        this.certificates = member.certificate();
        this.client = ClickHouse.gateway(vertx, member.url(), certificates);
        this.lastHeardNanos = scheduler.nanos();
    }

    /** Opens a client's request on this peer, with these headers. The request is reset if the peer's leases expire. */
    public Future<HttpClientRequest> forward(HttpServerRequest request, String uri, MultiMap headers) {
        return client.open(request.method(), uri, headers.set(TOKEN, ownToken).set(HOPS, "" + (hopsOf(request) + 1)));
    }

    static int hopsOf(HttpServerRequest request) {
        String hops = request.getHeader(HOPS);
        return hops != null && hops.matches("\\d") ? Integer.parseInt(hops) : 0;
    }

    /** The {@link #TOKEN} that this gateway presents to the peer. */
    public String token() {
        return ownToken;
    }

    /** Pins these certificates for all further requests. */
    synchronized void trust(String pem) {
        if (!pem.equals(certificates)) {
            retired.add(client);
            certificates = pem;
            client = ClickHouse.gateway(vertx, member.url(), pem);
        }
    }

    boolean hasToken(String token) {
        return MessageDigest.isEqual(peerToken.getBytes(UTF_8), token.getBytes(UTF_8));
    }

    Optional<GatewayState> state() {
        return Optional.ofNullable(state);
    }

    boolean isProbed() {
        return probed;
    }

    boolean isCurrent() {
        return state == null || !isSilentFor(STALE);
    }

    boolean isSilentFor(Duration time) {
        return scheduler.hasPassed(time, lastHeardNanos);
    }

    /** To be called when the peer has made a request, which shows that it is up. */
    void pollSoon() {
        if (state == null) {
            wakeUp.signal();
        }
    }

    void pollLoop() {
        int failures = 0;
        while (!closed) {
            long asked = scheduler.nanos();
            try {
                GatewayState last = state;
                long known = last == null || isSilentFor(HEARTBEAT_TIMEOUT) ? -1 : last.version();
                fetchState(known);
                lastHeardNanos = asked;
                failures = 0;
            } catch (IOException | RuntimeException failure) {
                if (++failures >= FAILURES_TO_EXPIRE) {
                    expire(failure);
                    wakeUp.await(scheduler, PROBE_INTERVAL);
                }
            }
            onChange.run();
        }
        disconnect();
    }

    /** Returns at once unless the peer's state still has that version. */
    GatewayState fetchState(long knownVersion) throws IOException {
        GatewayState fetched =
                call(new Message.Heartbeat(knownVersion), out -> {}, GatewayState.class, HEARTBEAT_TIMEOUT);
        update(fetched);
        return fetched;
    }

    synchronized void update(GatewayState next) {
        GatewayState last = state;
        if (last == null || last.serial() < next.serial()) {
            state = next;
        }
        probed = true;
    }

    private synchronized void expire(Exception failure) {
        GatewayState last = state;
        if (!closed && (last == null ? !probed : !last.leaving())) {
            LOG.warn("The gateway at {} does not answer: {}", member.url(), failure.getMessage());
        }
        if (last != null) {
            disconnect();
            client = ClickHouse.gateway(vertx, member.url(), certificates);
        }
        probed = true;
        onChange.run();
    }

    /** A peer that is shutting down no longer listens, but still finishes the requests that it has. */
    private synchronized void disconnect() {
        GatewayState last = state;
        state = null;
        retired.add(client);
        retired.forEach(old -> old.close(last != null && last.leaving() ? LEAVING_GRACE : Duration.ZERO));
        retired.clear();
    }

    /** @throws GuardException if the peer's guard threw it; any other exception leaves the outcome unknown */
    <T> T call(Message message, Request.Body payload, Class<T> answer, Duration timeout) throws IOException {
        Request request = Request.of("")
                .header(TOKEN, ownToken)
                .header(PeerCodec.CALL, "1")
                .timeout(timeout)
                .body(out -> {
                    PeerCodec.write(message, out);
                    payload.writeTo(out);
                });
        try (Reply reply = client.send(request)) {
            if (!hasToken(reply.header(TOKEN).orElse(""))) {
                throw new IOException("another program answers there; check --advertise");
            }
            return PeerCodec.readAnswer(reply.body().readAllBytes(), answer);
        }
    }

    void close() {
        closed = true;
        wakeUp.signal();
    }
}
