package io.hapax.cluster;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.hapax.api.DedupTable;
import io.hapax.api.GuardFutures;
import io.hapax.api.UnavailableException;
import io.hapax.concurrent.Scheduler;
import io.hapax.sql.TableName;
import io.vertx.core.Vertx;
import io.vertx.core.http.HttpServerRequest;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.BooleanSupplier;
import java.util.stream.Stream;
import org.apache.commons.io.function.IORunnable;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The gateways that use the same ClickHouse, and the calls to them. Thread-safe. */
public final class Peers implements Membership, AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(Peers.class);
    /** A live gateway that is deregistered by mistake registers again. */
    private static final Duration DEREGISTER_AFTER = Duration.ofMinutes(10);

    private static final Duration NOTIFY_TIMEOUT = Duration.ofSeconds(30);
    /** A request may meet a hand-over on its way, but must not be forwarded in circles. */
    private static final int MAX_HOPS = 3;

    /** A change that one gateway tells the others about, so that they need not wait for their next poll. */
    public enum Change {
        TABLES,
        GUARDS,
        SOURCES,
        /** A shard has been found to hold keys that belong on another. */
        MISPLACED_KEYS,
        /** A gateway has a new certificate. */
        GATEWAYS
    }

    private record Registration(Registry registry, Registry.Member self) {}

    private final Vertx vertx;
    private final Scheduler scheduler;
    private final PeerIdentity identity = new PeerIdentity();
    private final Leases leases;
    private final Map<String, Peer> peers = new ConcurrentHashMap<>();
    private final List<Map.Entry<Change, IORunnable>> listeners = new CopyOnWriteArrayList<>();
    private volatile @Nullable Registration registration;
    private volatile @Nullable String renewedCertificates;
    private volatile boolean joined;
    private volatile boolean closed;

    /** @param knowsGuards as in {@link GatewayState} */
    public Peers(Vertx vertx, Scheduler scheduler, BooleanSupplier knowsGuards) {
        this.vertx = vertx;
        this.scheduler = scheduler;
        this.leases = new Leases(identity.id, this, scheduler, knowsGuards);
        on(Change.GATEWAYS, this::reload);
    }

    public Leases leases() {
        return leases;
    }

    /**
     * Where the other gateways reach this one.
     *
     * @param certificate PEM text of the certificate that it serves there; empty for none
     * @param idFile holds the id of the previous run, which may have died without deregistering
     */
    public record Address(URI url, String certificate, Path idFile) {}

    /** No lease is taken before this has returned. Of two gateways that join at once, at least one sees the other. */
    public void join(Registry registry, Address address) throws IOException {
        var self = new Registry.Member(
                identity.id,
                address.url,
                identity.publicKey(),
                Objects.requireNonNullElse(renewedCertificates, address.certificate));
        Optional<String> predecessor = Files.exists(address.idFile)
                ? Optional.of(Files.readString(address.idFile, ISO_8859_1)).filter(id -> !id.equals(identity.id))
                : Optional.empty();
        if (predecessor.isPresent()) {
            registry.deregister(predecessor.get());
        }
        Files.writeString(address.idFile, identity.id);
        registration = new Registration(registry, self);
        registry.register(self);
        reload();
        if (!joined) {
            joined = true;
            leases.start();
        }
    }

    /** Has the peers accept these certificates, as PEM, from this gateway. One that misses the news finds it by polling. */
    public void publishCertificates(String certificates) throws IOException {
        renewedCertificates = certificates;
        Registration own = registration;
        if (own != null && !closed) {
            var self = new Registry.Member(identity.id, own.self.url(), own.self.publicKey(), certificates);
            own.registry.register(self);
            registration = new Registration(own.registry, self);
            announce(Change.GATEWAYS).join();
        }
    }

    /** Makes the peers match the registry. */
    public synchronized void reload() throws IOException {
        Registration own = registration;
        if (own == null || closed) {
            return;
        }
        var listed = new HashMap<String, Registry.Member>();
        own.registry.members().forEach(member -> listed.put(member.id(), member));
        if (listed.remove(identity.id) == null) {
            own.registry.register(own.self);
        }
        for (Peer peer : List.copyOf(peers.values())) {
            Registry.Member member = listed.remove(peer.member.id());
            if (member != null) {
                peer.trust(member.certificate());
            } else if (peer.state().isEmpty()) {
                // A peer that still answers may be missing only because this replica lags.
                peers.remove(peer.member.id());
                peer.close();
            }
        }
        listed.values().forEach(this::add);
    }

    private void add(Registry.Member member) {
        try {
            var peer = new Peer(vertx, scheduler, identity, member, leases::wakeUp);
            peers.put(member.id(), peer);
            scheduler.spawn(peer::pollLoop);
        } catch (GeneralSecurityException | IllegalArgumentException malformed) {
            LOG.warn("Ignoring the gateway {} in hapax.gateways: {}", member.id(), malformed.getMessage());
        }
    }

    /** Deregisters the gateways that have long been silent. */
    public void prune() throws IOException {
        Registration own = registration;
        for (Peer peer : List.copyOf(peers.values())) {
            if (own != null && peer.state().isEmpty() && peer.isSilentFor(DEREGISTER_AFTER)) {
                own.registry.deregister(peer.member.id());
                peers.remove(peer.member.id());
                peer.close();
            }
        }
    }

    /**
     * The peer that sent a {@link Peer#TOKEN}.
     *
     * @throws UnavailableException if no peer has it; its sender may be too new to be listed
     */
    public Peer authenticate(String token) throws IOException {
        String id = token.split(" ", 2)[0];
        // A gateway calls itself where another advertises the same address.
        if (!peers.containsKey(id) && !id.equals(identity.id)) {
            reload();
        }
        Peer peer = peers.get(id);
        if (peer == null || !peer.hasToken(token)) {
            throw new UnavailableException(
                    id.equals(identity.id)
                            ? "That address leads back to this gateway; give each an --advertise of its own"
                            : "The header " + Peer.TOKEN + " is not that of a gateway of this ClickHouse");
        }
        peer.pollSoon();
        return peer;
    }

    /** Waits until the shard has an owner, and returns it unless it is this gateway. */
    public Optional<Peer> ownerOf(Lease lease, HttpServerRequest request) throws UnavailableException {
        return peerFor(leases.awaitOwner(lease, Leases.OWNER_TIMEOUT), request);
    }

    /** The gateway that is to create a table of that name, unless it is this one. */
    public Optional<Peer> ddlCoordinatorOf(TableName table, HttpServerRequest request) throws UnavailableException {
        return peerFor(leases.ddlCoordinatorOf(table), request);
    }

    private Optional<Peer> peerFor(Optional<String> gateway, HttpServerRequest request) throws UnavailableException {
        Optional<Peer> peer = gateway.map(peers::get);
        if (gateway.isPresent() && (peer.isEmpty() || Peer.hopsOf(request) >= MAX_HOPS)) {
            throw new UnavailableException("The table is moving to another gateway");
        }
        return peer;
    }

    /** The address of the shard's owner, if it has one. Never blocks. */
    public Optional<URI> ownerAddress(Lease lease) {
        return lease.isHeld()
                ? Optional.ofNullable(registration).map(own -> own.self.url())
                : leases.otherHolderOf(lease.shard())
                        .map(holder -> peers.get(holder.gateway()))
                        .map(peer -> peer.member.url());
    }

    /** The addresses of the standbys that have the shard's keys loaded. Never blocks. */
    public List<URI> standbyAddresses(Lease lease) {
        Stream<URI> own = lease.state(false).filter(held -> held.standing().warm()).stream()
                .flatMap(held -> Stream.ofNullable(registration))
                .map(joinedAs -> joinedAs.self.url());
        Stream<URI> others = peers.values().stream()
                .filter(peer -> peer.state()
                        .flatMap(state -> state.leaseOn(lease.shard()))
                        .filter(held -> held.standing().warm())
                        .isPresent())
                .map(peer -> peer.member.url());
        return Stream.concat(own, others).sorted().toList();
    }

    /** Runs the listener whenever another gateway announces such a change. */
    public void on(Change change, IORunnable listener) {
        listeners.add(Map.entry(change, listener));
    }

    void onChange(Change change) throws IOException {
        for (var listener : listeners) {
            if (listener.getKey() == change) {
                listener.getValue().run();
            }
        }
    }

    /** As {@link #announce}, for this gateway too. Never blocks. */
    public void broadcast(Change change) {
        var unusedHere = GuardFutures.spawn(scheduler, () -> {
            onChange(change);
            return change;
        });
        var unusedThere = announce(change);
    }

    /**
     * Completes once every peer has acted on the change or failed to, with true if all have acted. A peer that missed
     * it finds out by polling.
     */
    public CompletableFuture<Boolean> announce(Change change) {
        List<Peer> all = List.copyOf(peers.values());
        CompletableFuture<?>[] calls = all.stream()
                .filter(peer -> peer.state().isPresent() || !peer.isProbed())
                .map(peer -> GuardFutures.spawn(
                        scheduler,
                        () -> peer.call(new Message.Notification(change), out -> {}, Boolean.class, NOTIFY_TIMEOUT)))
                .toArray(CompletableFuture[]::new);
        return CompletableFuture.allOf(calls)
                .handle((nothing, failure) -> failure == null && calls.length == all.size());
    }

    /** Asks the live peers for their state. A table's status in the last heartbeat may be half a second old. */
    public void refreshStates() {
        CompletableFuture<?>[] calls = peers.values().stream()
                .filter(peer -> peer.state().isPresent())
                .map(peer -> GuardFutures.spawn(scheduler, () -> peer.fetchState(-1)))
                .toArray(CompletableFuture[]::new);
        scheduler.await(CompletableFuture.allOf(calls), Peer.HEARTBEAT_INTERVAL);
    }

    @Override
    public List<GatewayState> states() {
        return peers.values().stream().flatMap(peer -> peer.state().stream()).toList();
    }

    @Override
    public boolean isComplete() {
        return peers.values().stream().allMatch(Peer::isProbed);
    }

    @Override
    public boolean isCurrent() {
        return peers.isEmpty() || peers.values().stream().allMatch(Peer::isCurrent);
    }

    @Override
    public DedupTable guardIn(String gateway, Lease.Spec spec) {
        return new RemoteGuard(Optional.ofNullable(peers.get(gateway)), spec, scheduler);
    }

    @Override
    public synchronized void close() {
        closed = true;
        leases.close();
        peers.values().forEach(Peer::close);
        Registration own = registration;
        try {
            if (own != null) {
                own.registry.deregister(identity.id);
            }
        } catch (IOException failure) {
            LOG.debug("Left for the other gateways to strike off: {}", failure.getMessage());
        }
    }
}
