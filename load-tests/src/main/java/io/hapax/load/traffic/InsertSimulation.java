package io.hapax.load.traffic;

import static io.gatling.javaapi.core.CoreDsl.ByteArrayBody;
import static io.gatling.javaapi.core.CoreDsl.atOnceUsers;
import static io.gatling.javaapi.core.CoreDsl.bodyString;
import static io.gatling.javaapi.core.CoreDsl.exec;
import static io.gatling.javaapi.core.CoreDsl.pace;
import static io.gatling.javaapi.core.CoreDsl.scenario;
import static io.gatling.javaapi.http.HttpDsl.header;
import static io.gatling.javaapi.http.HttpDsl.http;
import static io.gatling.javaapi.http.HttpDsl.status;
import static java.util.Objects.requireNonNull;

import io.gatling.javaapi.core.ChainBuilder;
import io.gatling.javaapi.core.Session;
import io.gatling.javaapi.core.Simulation;
import java.util.concurrent.atomic.AtomicReference;

/** Posts a {@link Load}'s batches over HTTP. */
public final class InsertSimulation extends Simulation {
    static final AtomicReference<Recorder> NEXT = new AtomicReference<>();

    private static final String BATCH = "batch";
    private static final String BODY = "body";
    private static final String SUMMARY = "summary";
    private static final String ANSWER = "answer";

    private final Recorder recorder = requireNonNull(NEXT.get(), "Start this simulation through Load.run");

    public InsertSimulation() {
        Load load = recorder.load();
        ChainBuilder insert = exec(this::prepare)
                .exec(http("insert")
                        .post(load.path())
                        .body(ByteArrayBody(session -> session.<byte[]>get(BODY)))
                        .check(
                                bodyString().saveAs(ANSWER),
                                header("X-Hapax-Summary").optional().saveAs(SUMMARY),
                                status().is(200)))
                .exec(this::record);
        setUp(scenario("inserts")
                        .exec(this::takeBatch)
                        .asLongAs(session -> session.getLong(BATCH) >= 0)
                        .on(load.pace().isZero() ? insert : exec(pace(load.pace()), insert), exec(this::takeBatch))
                        .injectOpen(atOnceUsers(load.clients())))
                .protocols(http.baseUrl(load.target().url().toString())
                        .headers(load.target().account().headers())
                        .connectionHeader(load.keepsConnections() ? "keep-alive" : "close")
                        .disableWarmUp()
                        .disableUrlEncoding()
                        .disableCaching());
    }

    private Session takeBatch(Session session) {
        return session.set(BATCH, recorder.takeBatch());
    }

    private Session prepare(Session session) {
        long[] rows = recorder.load().workload().batch(session.getLong(BATCH));
        return session.removeAll(SUMMARY, ANSWER).set(BODY, Billing.json(rows));
    }

    private Session record(Session session) {
        if (session.isFailed()) {
            recorder.failed(session.getString(ANSWER));
        } else {
            recorder.answered(session.getString(SUMMARY));
        }
        return session;
    }
}
