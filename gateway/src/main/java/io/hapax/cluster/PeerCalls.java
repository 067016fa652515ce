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
import io.hapax.types.TableSchema;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.time.Duration;
import java.util.BitSet;
import java.util.Optional;

/** Answers another gateway's {@link Message}. The caller has been shown to be one, and has checked its client's rights. */
public record PeerCalls(Peers peers) {
    /** Reads the rest of the request as rows, and stores them. */
    public interface Intake {
        InsertResult store(DedupTable guard, InsertFormat shape, int sizeBytes) throws IOException;
    }

    public byte[] answer(InputStream request, Intake intake) throws IOException {
        try {
            return Wire.answer(serve(Wire.readMessage(request), request, intake));
        } catch (GuardException error) {
            return Wire.failure(error);
        } catch (ClickHouseException error) {
            return Wire.failure(RefusedException.of(error));
        } catch (IOException failure) {
            return Wire.failure(new UnavailableException("The table's owner could not serve the request", failure));
        }
    }

    private Object serve(Message message, InputStream rest, Intake intake) throws IOException {
        if (message instanceof Message.Beat beat) {
            return peers.leases().stateAfter(beat.knownVersion(), Peer.BEAT);
        }
        if (message instanceof Message.News news) {
            peers.hear(news.change());
            return true;
        }
        var errand = (Message.Errand) message;
        return run(errand.task(), peers.leases().heldGuard(errand.shard(), errand.configVersion()), rest, intake);
    }

    private Object run(Message.Task task, DedupTable guard, InputStream rest, Intake intake) throws IOException {
        if (task instanceof Message.Submit submit) {
            // Scanned under other columns, a row could have another key, and so belong on another shard.
            if (!guard.schema().equals(submit.scannedUnder())) {
                throw new StaleSchemaException();
            }
            return intake.store(
                    guard,
                    new InsertFormat(submit.columns(), submit.format(), ByteBuffer.allocate(0), submit.settings()),
                    submit.sizeBytes());
        }
        if (task instanceof Message.Describe describe) {
            return switch (describe.which()) {
                case LAST -> guard.schema();
                case FRESH -> guard.schemaAfter(guard.arrive());
                case OF_KEYS -> guard.keySchema();
            };
        }
        if (task instanceof Message.Find find) {
            return find(guard, find, Wire.readKeys(rest));
        }
        if (task instanceof Message.Vouch vouch) {
            Keys keys = Wire.readKeys(rest);
            var shape = new InsertFormat(
                    vouch.columns(),
                    vouch.format(),
                    ByteBuffer.wrap(rest.readNBytes(vouch.headerBytes())),
                    vouch.settings());
            return guard.vouch(new AskedRows(shape, keys, ByteBuffer.wrap(rest.readAllBytes())), vouch.encodedUnder());
        }
        if (task instanceof Message.Refresh refresh) {
            guard.refresh(Duration.ofMillis(refresh.patienceMillis()));
            return peers.leases().state();
        }
        if (task instanceof Message.Settle settle) {
            return guard.settleDoubt(settle.doubt(), Optional.ofNullable(settle.repair()));
        }
        return task instanceof Message.Forget ? guard.forget(Wire.readKeys(rest)) : guard.verify();
    }

    private static BitSet find(DedupTable guard, Message.Find find, Keys keys) throws GuardException {
        TableSchema schema = find.encodedUnder();
        return schema == null ? guard.knows(keys) : guard.holds(keys, schema);
    }

    /** Rows that are only asked about. They are not scanned again, so it writes all of them, whichever are chosen. */
    private record AskedRows(InsertFormat format, Keys keys, ByteBuffer rows) implements Batch {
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
