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
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Another gateway. A thread asks for its view over and over, and each answer renews its leases. They run out when two
 * calls in a row fail, which takes five seconds for a gateway that is frozen and no time for one that is gone. Counting
 * calls, and not seconds, keeps a gateway that was frozen itself from taking all others for dead. Thread-safe.
 */
public final class Peer {
    /** Shows that a request or an answer comes from a gateway. */
    public static final String PASS = "X-Hapax-Pass";
    /** How many gateways have passed a client's request on. */
    public static final String HOPS = "X-Hapax-Hops";

    /** How long a call for a view waits for a change. */
    static final Duration BEAT = Duration.ofMillis(500);

    private static final Logger LOG = LoggerFactory.getLogger(Peer.class);
    private static final Duration BEAT_TIMEOUT = Duration.ofMillis(2500);
    private static final int FAILURES_TO_LAPSE = 2;
    /** No view is this old, unless this process has stood still. */
    private static final Duration STALE = Duration.ofSeconds(7);

    private static final Duration PROBE_INTERVAL = Duration.ofSeconds(1);
    private static final Duration LEAVING_GRACE = Duration.ofSeconds(30);

    final Registry.Member member;
    private final Vertx vertx;
    private final Scheduler scheduler;
    private final String ownPass;
    private final String theirPass;
    private final Runnable onChange;
    private final WakeUp wakeUp = new WakeUp();

    private volatile ClickHouse link;
    private volatile @Nullable GatewayState state;
    private volatile boolean accountedFor;
    private volatile long heardNanos;
    private volatile boolean closed;

    Peer(Vertx vertx, Scheduler scheduler, Identity self, Registry.Member member, Runnable onChange)
            throws GeneralSecurityException {
        this.vertx = vertx;
        this.scheduler = scheduler;
        this.member = member;
        this.onChange = onChange;
        this.ownPass = self.passOf(self.id, member);
        this.theirPass = self.passOf(member.id(), member);
        this.link = ClickHouse.gateway(vertx, member.url(), member.certificate());
        this.heardNanos = scheduler.nanos();
    }

    /** Opens a client's request on this peer, with these headers. The request is reset if the peer's leases expire. */
    public Future<HttpClientRequest> forward(HttpServerRequest request, String uri, MultiMap headers) {
        return link.open(request.method(), uri, headers.set(PASS, ownPass).set(HOPS, "" + (hopsOf(request) + 1)));
    }

    static int hopsOf(HttpServerRequest request) {
        String hops = request.getHeader(HOPS);
        return hops != null && hops.matches("\\d") ? Integer.parseInt(hops) : 0;
    }

    /** This gateway's {@link #PASS} for that one. */
    public String pass() {
        return ownPass;
    }

    boolean shows(String pass) {
        return MessageDigest.isEqual(theirPass.getBytes(UTF_8), pass.getBytes(UTF_8));
    }

    Optional<GatewayState> state() {
        return Optional.ofNullable(state);
    }

    boolean isAccountedFor() {
        return accountedFor;
    }

    boolean isCurrent() {
        return state == null || !isSilentFor(STALE);
    }

    boolean isSilentFor(Duration time) {
        return scheduler.hasPassed(time, heardNanos);
    }

    /** It has called, so it is worth asking at once. */
    void stir() {
        if (state == null) {
            wakeUp.ring();
        }
    }

    void listen() {
        int failures = 0;
        while (!closed) {
            long asked = scheduler.nanos();
            try {
                GatewayState last = state;
                long known = last == null || isSilentFor(BEAT_TIMEOUT) ? -1 : last.version();
                fetchState(known);
                heardNanos = asked;
                failures = 0;
            } catch (IOException | RuntimeException failure) {
                if (++failures >= FAILURES_TO_LAPSE) {
                    lapse(failure);
                    wakeUp.await(scheduler, PROBE_INTERVAL);
                }
            }
            onChange.run();
        }
        hangUp();
    }

    /** Returns at once unless the peer's state still has that version. */
    GatewayState fetchState(long knownVersion) throws IOException {
        GatewayState fetched = call(new Message.Beat(knownVersion), out -> {}, GatewayState.class, BEAT_TIMEOUT);
        take(fetched);
        return fetched;
    }

    synchronized void take(GatewayState next) {
        GatewayState last = state;
        if (last == null || last.serial() < next.serial()) {
            state = next;
        }
        accountedFor = true;
    }

    private void lapse(Exception failure) {
        GatewayState last = state;
        if (!closed && (last == null ? !accountedFor : !last.leaving())) {
            LOG.warn("The gateway at {} does not answer: {}", member.url(), failure.getMessage());
        }
        if (last != null) {
            hangUp();
            link = ClickHouse.gateway(vertx, member.url(), member.certificate());
        }
        accountedFor = true;
        onChange.run();
    }

    /** One that is leaving has stopped listening, and still finishes what it has. */
    private synchronized void hangUp() {
        GatewayState last = state;
        state = null;
        link.close(last != null && last.leaving() ? LEAVING_GRACE : Duration.ZERO);
    }

    /** @throws GuardException the other gateway's own; any other leaves the outcome unknown */
    <T> T call(Message message, Request.Body payload, Class<T> answer, Duration timeout) throws IOException {
        Request request = Request.of("")
                .header(PASS, ownPass)
                .header(Wire.CALL, "1")
                .timeout(timeout)
                .bulkBody(out -> {
                    Wire.write(message, out);
                    payload.writeTo(out);
                });
        try (Reply reply = link.send(request)) {
            if (!shows(reply.header(PASS).orElse(""))) {
                throw new IOException("another program answers there; check --advertise");
            }
            return Wire.readAnswer(reply.body().readAllBytes(), answer);
        } catch (IllegalStateException hungUp) {
            throw new IOException("its lease has run out", hungUp);
        }
    }

    void close() {
        closed = true;
        wakeUp.ring();
    }
}
