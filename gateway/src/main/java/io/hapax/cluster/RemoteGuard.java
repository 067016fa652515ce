package io.hapax.cluster;

import io.hapax.api.DedupTable;
import io.hapax.api.Doubt;
import io.hapax.api.GuardException;
import io.hapax.api.GuardFutures;
import io.hapax.api.GuardOptions;
import io.hapax.api.GuardStatus;
import io.hapax.api.InsertResult;
import io.hapax.api.MovedException;
import io.hapax.api.Verdicts;
import io.hapax.api.VerifyReport;
import io.hapax.clickhouse.Request;
import io.hapax.concurrent.Scheduler;
import io.hapax.rows.Batch;
import io.hapax.rows.Keys;
import io.hapax.sql.TableName;
import io.hapax.types.TableSchema;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.channels.Channels;
import java.time.Duration;
import java.util.BitSet;
import java.util.Optional;

/** The guard of a shard that another gateway owns. {@link PeerCalls} is the other end. */
record RemoteGuard(Optional<Peer> peer, Lease.Spec spec, Scheduler scheduler) implements DedupTable {
    /** Long, because verifying and repairing take long. A dead owner is detected through its lease. */
    private static final Duration TIMEOUT = Duration.ofHours(6);

    private <T> T call(Message.Task task, Request.Body payload, Class<T> answer) throws GuardException {
        String lost = "The gateway that owned " + spec.shard() + " does not answer";
        try {
            return peer.orElseThrow(() -> new MovedException(lost))
                    .call(new Message.TableRequest(spec.shard(), spec.configVersion(), task), payload, answer, TIMEOUT);
        } catch (GuardException itsOwn) {
            throw itsOwn;
        } catch (IOException failure) {
            throw new MovedException(lost + ": " + failure.getMessage());
        }
    }

    private <T> T call(Message.Task task, Class<T> answer) throws GuardException {
        return call(task, out -> {}, answer);
    }

    @Override
    public InsertResult submit(Batch batch, TableSchema scannedUnder, long arrival) throws GuardException {
        var task = new Message.Submit(scannedUnder, Message.Format.of(batch.format()), batch.sizeBytes());
        return call(task, out -> writeRows(batch, out), InsertResult.class);
    }

    @Override
    public TableName table() {
        return spec.shard().table();
    }

    @Override
    public GuardOptions options() {
        return spec.local().options();
    }

    @Override
    public GuardStatus status() {
        return peer.flatMap(Peer::state)
                .flatMap(state -> state.leaseOn(spec.shard()))
                .map(GatewayState.LeaseState::status)
                .orElseGet(() -> GuardStatus.of(GuardStatus.State.STARTING, null));
    }

    @Override
    public void refresh(Duration timeout) {
        var refreshed = GuardFutures.spawn(
                        scheduler, () -> call(new Message.Refresh(timeout.toMillis()), GatewayState.class))
                .thenAccept(state -> peer.orElseThrow().update(state));
        scheduler.await(refreshed, timeout.plus(Peer.HEARTBEAT_INTERVAL));
    }

    @Override
    public TableSchema schema() throws GuardException {
        return call(new Message.Describe(Message.Describe.Which.LAST), TableSchema.class);
    }

    @Override
    public TableSchema schemaAfter(long arrival) throws GuardException {
        return call(new Message.Describe(Message.Describe.Which.FRESH), TableSchema.class);
    }

    @Override
    public TableSchema keySchema() throws GuardException {
        return call(new Message.Describe(Message.Describe.Which.OF_KEYS), TableSchema.class);
    }

    @Override
    public BitSet containsCached(Keys keys, TableSchema encodedUnder) throws GuardException {
        return find(new Message.Find(encodedUnder), keys);
    }

    @Override
    public BitSet containsFresh(Keys keys) throws GuardException {
        return find(new Message.Find(null), keys);
    }

    @Override
    public Verdicts checkForOtherShard(Batch batch, TableSchema encodedUnder) throws GuardException {
        Request.Body payload = out -> {
            PeerCodec.write(batch.keys(), out);
            writeRows(batch, out);
        };
        return call(
                new Message.CheckForOtherShard(encodedUnder, Message.Format.of(batch.format())),
                payload,
                Verdicts.class);
    }

    private static void writeRows(Batch batch, OutputStream out) throws IOException {
        Channels.newChannel(out).write(batch.format().header().duplicate());
        batch.writeAll(out);
    }

    private BitSet find(Message.Find task, Keys keys) throws GuardException {
        return call(task, out -> PeerCodec.write(keys, out), BitSet.class);
    }

    @Override
    public int forget(Keys keys) throws GuardException {
        return call(new Message.Forget(), out -> PeerCodec.write(keys, out), Integer.class);
    }

    @Override
    public void markErased(Keys keys, TableSchema encodedUnder) throws GuardException {
        call(new Message.MarkErased(encodedUnder), out -> PeerCodec.write(keys, out), Boolean.class);
    }

    @Override
    public void reportCountedDuplicates(int shard, long rows) throws GuardException {
        call(new Message.ReportDuplicates(shard, rows), Boolean.class);
    }

    @Override
    public VerifyReport verify() throws GuardException {
        return call(new Message.Verify(), VerifyReport.class);
    }

    @Override
    public boolean settleDoubt(String id, Optional<Doubt.Repair> repair) throws GuardException {
        return call(new Message.Settle(id, repair.orElse(null)), Boolean.class);
    }
}
