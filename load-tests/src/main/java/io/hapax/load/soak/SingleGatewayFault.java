package io.hapax.load.soak;

import static io.hapax.load.soak.SoakFault.any;

import io.hapax.testing.Fault;
import io.hapax.testing.FaultyLink.Trap;
import io.hapax.testing.FileDamage;
import java.io.IOException;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Random;

/** The faults, each with its probability in percent. Those that restart a process take seconds, and so are rarer. */
enum SingleGatewayFault implements SoakFault<SingleGateway> {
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

    SingleGatewayFault(int share) {
        this.share = share;
    }

    static SingleGatewayFault draw(Random random) {
        return any(
                Arrays.stream(values())
                        .flatMap(fault -> Collections.nCopies(fault.share, fault).stream())
                        .toList(),
                random);
    }

    @Override
    public boolean mayHideOutcome() {
        return compareTo(GATEWAY_KILLED) >= 0;
    }

    @Override
    public void inject(SingleGateway deployment, Clients clients) throws IOException {
        switch (this) {
            case REPLY_LOST -> deployment.atNextCommit(Fault.dropReply());
            case UPLOAD_CUT -> deployment.atNextCommit(Fault.cutUpload(1 + deployment.random.nextInt(40)));
            case INSERT_DELAYED -> deliverLate(deployment.atNextCommit(LATE), clients);
            case ERROR_AFTER_STORING -> deployment.atNextCommit(Fault.forward().then(anyError(deployment.random)));
            case ERROR_IN_PLACE_OF_STORING -> deployment.atNextCommit(anyError(deployment.random));
            case ANY_REPLY_LOST -> deployment.atNext("", Fault.dropReply());
            case CHECKPOINT_DELAYED ->
                deliverLate(deployment.atNext(anyCheckpointWrite(deployment.random), LATE), clients);
            case CONNECTIONS_REFUSED -> refuseConnections(deployment, clients);
            case HARMLESS_UPKEEP -> deployment.maintenance.doHarmless(clients);
            case ROWS_REMOVED -> deployment.maintenance.removeRows(clients);
            case VIEW_THROWS -> breakView(deployment, clients);
            default -> crash(deployment, clients);
        }
    }

    private static void refuseConnections(SingleGateway deployment, Clients clients) {
        deployment.link.refuseConnections();
        clients.awaitFailure();
        deployment.link.heal();
    }

    private static void breakView(SingleGateway deployment, Clients clients) {
        String target = deployment.viewTarget();
        deployment.engine().query("ALTER TABLE " + target + " ADD CONSTRAINT broken CHECK metrics = 0");
        clients.awaitFailure();
        deployment.engine().query("ALTER TABLE " + target + " DROP CONSTRAINT broken");
    }

    /** The kill comes with a write about to reach ClickHouse, half read, being stored, or stored and unanswered. */
    private void crash(SingleGateway deployment, Clients clients) throws IOException {
        Fault halt = any(
                List.of(
                        ON_ITS_WAY,
                        Fault.holdTail(20),
                        Fault.holdTail(0),
                        Fault.forward().then(Fault.hold())),
                deployment.random);
        Trap halted = deployment.random.nextInt(4) == 0
                ? deployment.atNext(anyCheckpointWrite(deployment.random), halt)
                : deployment.atNextCommit(halt);
        if (this != CLICKHOUSE_KILLED) {
            deployment.killGateway();
        }
        switch (this) {
            case FILES_DAMAGED ->
                any(List.of(FileDamage.values()), deployment.random).apply(deployment.data, deployment.random);
            case DICTIONARY_LOST -> {
                deployment.engine().query("TRUNCATE TABLE hapax.dictionary");
                FileDamage.DELETED.apply(deployment.data, deployment.random);
            }
            case CLICKHOUSE_KILLED, BOTH_KILLED -> deployment.engine().restart();
            default -> {}
        }
        if (this != CLICKHOUSE_KILLED) {
            deployment.startGateway();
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

    private static String anyCheckpointWrite(Random random) {
        return "INSERT INTO hapax." + any(List.of("dictionary", "checkpoints"), random);
    }
}
