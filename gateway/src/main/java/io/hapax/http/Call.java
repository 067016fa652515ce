package io.hapax.http;

import io.hapax.auth.Caller;
import java.io.IOException;
import java.util.Map;

/**
 * A request whose login has been read.
 *
 * @param queryParameters those of the URL and the form, named with {@code param_}
 */
record Call(Exchange exchange, Caller caller, Payload payload, Map<String, String> queryParameters) {
    Call pinning(Map<String, String> pins) {
        return new Call(exchange, caller.pinning(pins), payload, queryParameters);
    }

    /** Sends the request on as it came, under the account that it logged in to. */
    void passOn(Relay relay) throws IOException {
        relay.headers().addAll(caller.account().headers());
        payload.relay(relay);
    }
}
