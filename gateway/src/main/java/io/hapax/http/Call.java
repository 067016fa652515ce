package io.hapax.http;

import java.util.Map;

/**
 * A request whose login has been read.
 *
 * @param queryParameters those of the URL and the form, named with {@code param_}
 */
record Call(Exchange exchange, Caller caller, Payload payload, Map<String, String> queryParameters) {}
