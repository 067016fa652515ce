package io.hapax.cluster;

import io.hapax.api.DedupTable;
import io.hapax.api.GuardException;
import io.hapax.api.InsertResult;
import io.hapax.api.RefusedException;
import io.hapax.api.StaleSchemaException;
import io.hapax.api.UnavailableException;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.rows.Batch;
import io.hapax.rows.InsertFormat;
import io.hapax.rows.Keys;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.time.Duration;
import java.util.BitSet;
import java.util.Optional;

/** Serves the {@link Message} of an authenticated peer, which has checked its own client's grants. */
public record PeerCalls(Peers peers, RowReader rows) {
    /** Reads the rest of the request as rows, and stores them. */
    public interface RowReader {
        InsertResult store(DedupTable guard, InsertFormat format, int sizeBytes) throws IOException;
    }

    public byte[] answer(InputStream request) throws IOException {
        try {
            return PeerCodec.answer(serve(PeerCodec.readMessage(request), request));
        } catch (GuardException error) {
            return PeerCodec.failure(error);
        } catch (ClickHouseException error) {
            return PeerCodec.failure(RefusedException.of(error));
        } catch (IOException failure) {
            return PeerCodec.failure(
                    new UnavailableException("The table's owner could not serve the request", failure));
        }
    }

    private Object serve(Message message, InputStream rest) throws IOException {
        if (message instanceof Message.Heartbeat heartbeat) {
            return peers.leases().stateAfter(heartbeat.knownVersion(), Peer.HEARTBEAT_INTERVAL);
        }
        if (message instanceof Message.Notification notification) {
            peers.onChange(notification.change());
            return true;
        }
        var call = (Message.TableRequest) message;
        return run(call.task(), peers.leases().heldGuard(call.shard(), call.configVersion()), rest);
    }

    private Object run(Message.Task task, DedupTable guard, InputStream rest) throws IOException {
        if (task instanceof Message.Submit submit) {
            // Scanned under other columns, a row could have another key, and so belong on another shard.
            if (!guard.hasSchema(submit.scannedUnder())) {
                throw new StaleSchemaException();
            }
            return rows.store(guard, submit.format().withHeader(new byte[0]), submit.sizeBytes());
        }
        if (task instanceof Message.Describe describe) {
            return switch (describe.which()) {
                case LAST -> guard.schema();
                case FRESH -> guard.schemaAfter(guard.arrive());
                case OF_KEYS -> guard.keySchema();
            };
        }
        if (task instanceof Message.Find find) {
            Keys keys = PeerCodec.readKeys(rest);
            return find.encodedUnder() == null
                    ? guard.containsFresh(keys)
                    : guard.containsCached(keys, find.encodedUnder());
        }
        if (task instanceof Message.CheckForOtherShard check) {
            Keys keys = PeerCodec.readKeys(rest);
            InsertFormat format =
                    check.format().withHeader(rest.readNBytes(check.format().headerBytes()));
            return guard.checkForOtherShard(
                    new OpaqueRows(format, keys, ByteBuffer.wrap(rest.readAllBytes())), check.encodedUnder());
        }
        if (task instanceof Message.Refresh refresh) {
            guard.refresh(Duration.ofMillis(refresh.timeoutMillis()));
            return peers.leases().state();
        }
        if (task instanceof Message.Settle settle) {
            return guard.settleDoubt(settle.doubt(), Optional.ofNullable(settle.repair()));
        }
        if (task instanceof Message.MarkErased erased) {
            guard.markErased(PeerCodec.readKeys(rest), erased.encodedUnder());
            return true;
        }
        if (task instanceof Message.ReportDuplicates report) {
            guard.reportCountedDuplicates(report.shard(), report.rows());
            return true;
        }
        return task instanceof Message.Forget ? guard.forget(PeerCodec.readKeys(rest)) : guard.verify();
    }

    /** Rows that are looked up and never stored. They are not scanned again, so it always writes all of them. */
    private record OpaqueRows(InsertFormat format, Keys keys, ByteBuffer rows) implements Batch {
        @Override
        public int sizeBytes() {
            return rows.remaining();
        }

        @Override
        public void write(BitSet chosen, OutputStream out) throws IOException {
            Channels.newChannel(out).write(rows.duplicate());
        }
    }
}
