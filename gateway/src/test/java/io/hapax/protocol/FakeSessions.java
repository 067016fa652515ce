package io.hapax.protocol;

import io.hapax.api.GuardOptions;
import io.hapax.api.Remember;
import io.hapax.concurrent.Scheduler;
import io.hapax.concurrent.StartQueue;
import io.hapax.sql.TableName;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentSkipListMap;

/** One server's {@code hapax.owners} and sessions, in memory. */
final class FakeSessions implements SessionBackend {
    final Map<WriterEpoch, Registration> rows = new ConcurrentSkipListMap<>();
    final Set<Session> open = ConcurrentHashMap.newKeySet();
    final Set<Session> busy = ConcurrentHashMap.newKeySet();
    volatile Runnable beforeOpening = () -> {};
    volatile boolean down;

    static TableContext context(SessionBackend sessions, CheckpointStore checkpoints, Scheduler scheduler) {
        var options = new GuardOptions(List.of("id"), 1, Remember.STORED, GuardOptions.Mode.ENFORCE);
        return new TableContext(
                new TableName("db", "t"),
                options,
                new Store(sessions, null, null, checkpoints),
                scheduler,
                new StartQueue(scheduler));
    }

    List<WriterEpoch> active() {
        return Registration.active(List.copyOf(rows.values())).stream()
                .map(Registration::epoch)
                .toList();
    }

    @Override
    public String account() {
        return "service";
    }

    @Override
    public String chooseServer() throws IOException {
        if (down) {
            throw new IOException("Connection refused");
        }
        return "server";
    }

    @Override
    public List<Registration> owners(long fromEpoch) {
        return List.copyOf(rows.values());
    }

    @Override
    public void register(WriterEpoch epoch) {
        rows.putIfAbsent(epoch, new Registration(epoch, account(), "server", false));
    }

    @Override
    public void retire(List<Registration> epochs) {
        epochs.forEach(row -> rows.put(row.epoch(), new Registration(row.epoch(), account(), row.server(), true)));
    }

    @Override
    public void open(Session session) {
        beforeOpening.run();
        open.add(session);
    }

    @Override
    public Probe close(Session session, String server) {
        return busy.contains(session) ? Probe.BUSY : open.remove(session) ? Probe.IDLE : Probe.ABSENT;
    }
}
