package io.hapax.admin;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonMappingException;
import com.fasterxml.jackson.databind.exc.InvalidFormatException;
import com.fasterxml.jackson.databind.exc.UnrecognizedPropertyException;
import io.hapax.sql.TableName;
import io.hapax.store.server.Json;
import io.vertx.core.MultiMap;
import io.vertx.core.buffer.Buffer;
import io.vertx.core.http.HttpServerRequest;
import java.io.IOException;
import java.net.URLDecoder;
import java.util.Arrays;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;

/** A request to an {@link Endpoint}. */
record AdminCall(Map<String, String> segments, HttpServerRequest request, Buffer body, Login login) {
    interface Login {
        AdminCaller caller() throws IOException;
    }

    MultiMap parameters() {
        return request.params();
    }

    AdminCaller caller() throws IOException {
        return login.caller();
    }

    String segment(String name) throws AdminException {
        return decode(Objects.requireNonNull(segments.get(name)));
    }

    /** The first bare dot ends the database's name, so a dot within that is written {@code %2E}. */
    TableName table() throws AdminException {
        return table(Objects.requireNonNull(segments.get("table")));
    }

    static TableName table(String encoded) throws AdminException {
        String[] names = encoded.split("\\.", 2);
        if (names.length < 2 || names[0].isEmpty() || names[1].isEmpty()) {
            throw new AdminException(400, "Name the table with its database, as in default.events");
        }
        return new TableName(decode(names[0]), decode(names[1]));
    }

    /** @param example a body that would do, for the error */
    <T> T body(Class<T> type, String example) throws IOException {
        try {
            T value = Json.MAPPER.readValue(body.length() == 0 ? "{}".getBytes(UTF_8) : body.getBytes(), type);
            if (value == null) {
                throw new AdminException(400, "The body is null. Send JSON such as " + example);
            }
            return value;
        } catch (JsonProcessingException malformed) {
            throw new AdminException(400, explain(malformed) + ". Send JSON such as " + example);
        }
    }

    private static String explain(JsonProcessingException malformed) {
        if (malformed instanceof UnrecognizedPropertyException unknown) {
            return "Unknown field '" + unknown.getPropertyName() + "'; known are " + unknown.getKnownPropertyIds();
        }
        if (malformed instanceof JsonMappingException misfit
                && !misfit.getPath().isEmpty()) {
            String field = "Field '" + misfit.getPath().get(0).getFieldName() + "'";
            return misfit instanceof InvalidFormatException value
                            && value.getTargetType().isEnum()
                    ? field + " must be one of "
                            + Arrays.toString(value.getTargetType().getEnumConstants())
                                    .toLowerCase(Locale.ROOT)
                    : field + " is malformed or of the wrong type";
        }
        return "The body is not one JSON object";
    }

    private static String decode(String segment) throws AdminException {
        try {
            return URLDecoder.decode(segment.replace("+", "%2B"), UTF_8);
        } catch (IllegalArgumentException malformed) {
            throw new AdminException(400, "The path has a % that is not followed by two hex digits");
        }
    }
}
