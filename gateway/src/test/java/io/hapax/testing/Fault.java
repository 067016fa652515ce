package io.hapax.testing;

import java.io.IOException;
import java.util.Arrays;
import java.util.Map;

/** What a {@link FaultyLink} does to a request. Steps that a fault omits then happen as usual. */
public final class Fault {
    interface Steps {
        void apply(Exchange exchange) throws IOException;
    }

    final Steps steps;

    private Fault(Steps steps) {
        this.steps = steps;
    }

    /** Forwards the request untouched. */
    public static Fault none() {
        return new Fault(exchange -> {});
    }

    /** The server carries the request out, and the sender's connection closes without a reply. */
    public static Fault dropReply() {
        return forward().then(hangUp());
    }

    /** Closes the sender's connection at once. The request is still delivered: see {@link #hold()}. */
    public static Fault hangUp() {
        return new Fault(Exchange::hangUp);
    }

    /**
     * Keeps the request until {@link FaultyLink.Trap#release()}, and then delivers it even if its sender has gone.
     * The sender waits meanwhile; with {@code hangUp().then(hold())} it sees a failure at once.
     */
    public static Fault hold() {
        return new Fault(Exchange::pause);
    }

    /** Like {@link #hold()}, but the server gets all except the last bytes now. Chunk framing counts as bytes. */
    public static Fault holdTail(int bytes) {
        return new Fault(exchange -> exchange.sendAllBut(bytes)).then(hold());
    }

    /** The server never gets the last bytes, and both connections close. */
    public static Fault cutUpload(int bytes) {
        return new Fault(exchange -> exchange.cutOff(bytes)).then(hangUp());
    }

    /** The server carries the request out, and the sender gets this reply. */
    public static Fault replaceReply(int status, Map<String, String> headers, String body) {
        return forward().then(answerWithoutForwarding(status, headers, body));
    }

    /** The server never sees the request, and the sender gets this reply. */
    public static Fault answerWithoutForwarding(int status, Map<String, String> headers, String body) {
        return new Fault(exchange -> exchange.answerWith(Message.reply(status, headers, body)));
    }

    public static Fault beforeForwarding(Runnable action) {
        return new Fault(exchange -> action.run());
    }

    /** Runs the action when the server has answered and the sender has not yet heard. */
    public static Fault beforeReplying(Runnable action) {
        return forward().then(new Fault(exchange -> action.run()));
    }

    /** Removes URL parameters, as some proxies do. */
    public static Fault stripParameters(String... names) {
        return new Fault(exchange -> Arrays.stream(names).forEach(exchange.request::removeParameter));
    }

    /** Delivers the request and waits for the server: {@code forward().then(hold())} holds back the reply. */
    public static Fault forward() {
        return new Fault(Exchange::forward);
    }

    public Fault then(Fault next) {
        return new Fault(exchange -> {
            steps.apply(exchange);
            next.steps.apply(exchange);
        });
    }
}
