package io.hapax.load.soak;

import static io.hapax.load.soak.Trouble.any;

import io.hapax.testing.Fault;
import io.hapax.testing.FaultyLink.Trap;
import io.hapax.testing.FileDamage;
import java.io.IOException;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Random;

/** The faults, each with its share in a hundred. Those that restart a process take seconds, and so are rarer. */
enum Mishap implements Trouble<Site> {
    REPLY_LOST(12),
    UPLOAD_CUT(6),
    INSERT_DELAYED(12),
    ERROR_AFTER_STORING(8),
    ERROR_IN_PLACE_OF_STORING(6),
    ANY_REPLY_LOST(6),
    CHECKPOINT_DELAYED(2),
    CONNECTIONS_REFUSED(6),
    VIEW_THROWS(4),
    HARMLESS_UPKEEP(12),
    ROWS_REMOVED(14),
    GATEWAY_KILLED(4),
    FILES_DAMAGED(3),
    DICTIONARY_LOST(1),
    CLICKHOUSE_KILLED(3),
    BOTH_KILLED(1);

    private static final Fault ON_ITS_WAY = Fault.hold();
    private static final Fault LATE = Fault.hangUp().then(ON_ITS_WAY);

    private final int share;

    Mishap(int share) {
        this.share = share;
    }

    static Mishap draw(Random random) {
        return any(
                Arrays.stream(values())
                        .flatMap(mishap -> Collections.nCopies(mishap.share, mishap).stream())
                        .toList(),
                random);
    }

    @Override
    public boolean kills() {
        return compareTo(GATEWAY_KILLED) >= 0;
    }

    @Override
    public void inflict(Site site, Clients clients) throws IOException {
        switch (this) {
            case REPLY_LOST -> site.atNextCommit(Fault.dropReply());
            case UPLOAD_CUT -> site.atNextCommit(Fault.cutUpload(1 + site.random.nextInt(40)));
            case INSERT_DELAYED -> deliverLate(site.atNextCommit(LATE), clients);
            case ERROR_AFTER_STORING -> site.atNextCommit(Fault.forward().then(anyError(site.random)));
            case ERROR_IN_PLACE_OF_STORING -> site.atNextCommit(anyError(site.random));
            case ANY_REPLY_LOST -> site.atNext("", Fault.dropReply());
            case CHECKPOINT_DELAYED -> deliverLate(site.atNext(anyArchive(site.random), LATE), clients);
            case CONNECTIONS_REFUSED -> refuseConnections(site, clients);
            case HARMLESS_UPKEEP -> site.upkeep.doHarmless(clients);
            case ROWS_REMOVED -> site.upkeep.removeRows(clients);
            case VIEW_THROWS -> breakView(site, clients);
            default -> crash(site, clients);
        }
    }

    private static void refuseConnections(Site site, Clients clients) {
        site.link.refuseConnections();
        clients.awaitFailure();
        site.link.heal();
    }

    private static void breakView(Site site, Clients clients) {
        String target = site.viewTarget();
        site.engine().query("ALTER TABLE " + target + " ADD CONSTRAINT broken CHECK metrics = 0");
        clients.awaitFailure();
        site.engine().query("ALTER TABLE " + target + " DROP CONSTRAINT broken");
    }

    /** The kill comes with a write about to reach ClickHouse, half read, being stored, or stored and unanswered. */
    private void crash(Site site, Clients clients) throws IOException {
        Fault halt = any(
                List.of(
                        ON_ITS_WAY,
                        Fault.holdTail(20),
                        Fault.holdTail(0),
                        Fault.forward().then(Fault.hold())),
                site.random);
        Trap halted =
                site.random.nextInt(4) == 0 ? site.atNext(anyArchive(site.random), halt) : site.atNextCommit(halt);
        if (this != CLICKHOUSE_KILLED) {
            site.killGateway();
        }
        switch (this) {
            case FILES_DAMAGED -> any(List.of(FileDamage.values()), site.random).apply(site.data, site.random);
            case DICTIONARY_LOST -> {
                site.engine().query("TRUNCATE TABLE hapax.dictionary");
                FileDamage.DELETED.apply(site.data, site.random);
            }
            case CLICKHOUSE_KILLED, BOTH_KILLED -> site.engine().restart();
            default -> {}
        }
        if (this != CLICKHOUSE_KILLED) {
            site.startGateway();
            if (halt.equals(ON_ITS_WAY)) {
                clients.awaitProgress();
            }
        }
        halted.release();
    }

    private static void deliverLate(Trap held, Clients clients) {
        clients.awaitProgress();
        held.release();
    }

    private static Fault anyError(Random random) {
        String header = "X-ClickHouse-Exception-Code";
        return any(
                List.of(
                        Fault.answerWithoutForwarding(500, Map.of(header, "319"), "Code: 319. Unknown status"),
                        Fault.answerWithoutForwarding(500, Map.of(header, "252"), "Code: 252. Too many parts"),
                        Fault.answerWithoutForwarding(200, Map.of(header, "241"), "Code: 241. Out of memory"),
                        Fault.answerWithoutForwarding(200, Map.of(), "Code: 241. Out of memory"),
                        Fault.answerWithoutForwarding(504, Map.of(), "Gateway Timeout")),
                random);
    }

    private static String anyArchive(Random random) {
        return "INSERT INTO hapax." + any(List.of("dictionary", "checkpoints"), random);
    }
}
