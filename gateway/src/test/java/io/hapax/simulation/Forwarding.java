package io.hapax.simulation;

import io.hapax.api.DedupTable;
import io.hapax.api.GuardException;
import io.hapax.api.InsertResult;
import io.hapax.api.MovedException;
import io.hapax.api.StaleSchemaException;
import io.hapax.cluster.Lease;
import io.hapax.rows.Batch;
import io.hapax.rows.InsertFormat;
import io.hapax.rows.Keys;
import io.hapax.types.TableSchema;
import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.nio.ByteBuffer;
import java.nio.IntBuffer;
import java.util.BitSet;
import java.util.Optional;

/** Stands in for {@code cluster.RemoteGuard} and {@code cluster.PeerCalls}: each call is made on the other gateway's guard. */
record Forwarding(Optional<ModelPeer> peer, Lease.Spec terms) implements InvocationHandler {
    /** The rows as the owner has received them, which outlast their request. */
    private record Copy(InsertFormat format, Keys keys, int sizeBytes, IntBuffer ids) implements Batch {
        static Copy of(Batch batch) throws IOException {
            var all = new BitSet();
            all.set(0, batch.keys().count());
            var bytes = new ByteArrayOutputStream();
            batch.write(all, bytes);
            return new Copy(
                    batch.format(),
                    batch.keys(),
                    batch.sizeBytes(),
                    ByteBuffer.wrap(bytes.toByteArray()).asIntBuffer());
        }

        @Override
        public void write(BitSet chosen, OutputStream out) throws IOException {
            for (int row : chosen.stream().toArray()) {
                new DataOutputStream(out).writeInt(ids.get(row));
            }
        }
    }

    static DedupTable to(Optional<ModelPeer> peer, Lease.Spec terms) {
        return (DedupTable) Proxy.newProxyInstance(
                DedupTable.class.getClassLoader(), new Class<?>[] {DedupTable.class}, new Forwarding(peer, terms));
    }

    @Override
    public Object invoke(Object proxy, Method method, Object[] arguments) throws IOException {
        if (method.getName().equals("equals")) {
            return proxy == arguments[0];
        }
        if (method.getName().equals("submit")) {
            return submit(Copy.of((Batch) arguments[0]), (TableSchema) arguments[1]);
        }
        if (method.getName().equals("checkForOtherShard")) {
            Copy rows = Copy.of((Batch) arguments[0]);
            return call(other -> guardIn(other).checkForOtherShard(rows, (TableSchema) arguments[1]));
        }
        return call(other -> {
            try {
                return method.invoke(guardIn(other), arguments);
            } catch (InvocationTargetException thrown) {
                if (thrown.getCause() instanceof GuardException error) {
                    throw error;
                }
                throw new IllegalStateException(thrown.getCause());
            } catch (IllegalAccessException impossible) {
                throw new IllegalStateException(impossible);
            }
        });
    }

    private InsertResult submit(Batch rows, TableSchema scannedUnder) throws GuardException {
        return call(other -> {
            DedupTable guard = guardIn(other);
            if (!guard.hasSchema(scannedUnder)) {
                throw new StaleSchemaException();
            }
            return guard.submit(rows, scannedUnder, guard.arrive());
        });
    }

    private DedupTable guardIn(Gateway other) throws MovedException {
        return other.leases.heldGuard(terms.shard(), terms.configVersion());
    }

    private <T> T call(ModelPeer.Errand<T> errand) throws GuardException {
        return peer.orElseThrow(() -> new MovedException("The owner is gone")).call(errand);
    }
}
