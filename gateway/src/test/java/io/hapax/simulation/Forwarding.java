package io.hapax.simulation;

import io.hapax.cluster.Lease;
import io.hapax.guard.Futures;
import io.hapax.guard.GuardException;
import io.hapax.guard.Guarded;
import io.hapax.guard.MovedException;
import io.hapax.guard.Receipt;
import io.hapax.guard.Scheduler;
import io.hapax.guard.StaleSchemaException;
import io.hapax.rows.Batch;
import io.hapax.rows.Keys;
import io.hapax.rows.Shape;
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
record Forwarding(Optional<ModelPeer> peer, Scheduler caller, Lease.Terms terms) implements InvocationHandler {
    /** The rows as the owner has received them, which outlast their request. */
    private record Copy(Shape shape, Keys keys, int sizeBytes, IntBuffer ids) implements Batch {
        static Copy of(Batch batch) throws IOException {
            var all = new BitSet();
            all.set(0, batch.keys().count());
            var bytes = new ByteArrayOutputStream();
            batch.write(all, bytes);
            return new Copy(
                    batch.shape(),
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

    static Guarded to(Optional<ModelPeer> peer, Scheduler caller, Lease.Terms terms) {
        return (Guarded) Proxy.newProxyInstance(
                Guarded.class.getClassLoader(), new Class<?>[] {Guarded.class}, new Forwarding(peer, caller, terms));
    }

    @Override
    public Object invoke(Object proxy, Method method, Object[] arguments) throws IOException {
        if (method.getName().equals("submit")) {
            return Futures.spawn(caller, () -> submit(Copy.of((Batch) arguments[0]), (TableSchema) arguments[1]));
        }
        if (method.getName().equals("vouch")) {
            Copy rows = Copy.of((Batch) arguments[0]);
            return call(other -> guardIn(other).vouch(rows, (TableSchema) arguments[1]));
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

    private Receipt submit(Batch rows, TableSchema scannedUnder) throws GuardException {
        return call(other -> {
            Guarded guard = guardIn(other);
            if (!guard.schema().equals(scannedUnder)) {
                throw new StaleSchemaException();
            }
            return Futures.get(other.process, guard.submit(rows, scannedUnder, guard.arrive()));
        });
    }

    private Guarded guardIn(Gateway other) throws MovedException {
        return other.leases.heldGuard(terms.unit(), terms.edition());
    }

    private <T> T call(ModelPeer.Errand<T> errand) throws GuardException {
        return peer.orElseThrow(() -> new MovedException("The owner is gone")).call(errand);
    }
}
