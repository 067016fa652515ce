package io.hapax.cluster;

import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.databind.DeserializationContext;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.JsonDeserializer;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.JsonSerializer;
import com.fasterxml.jackson.databind.SerializerProvider;
import com.fasterxml.jackson.databind.json.JsonMapper;
import com.fasterxml.jackson.databind.module.SimpleModule;
import com.fasterxml.jackson.databind.ser.std.ToStringSerializer;
import io.hapax.api.GuardException;
import io.hapax.api.MovedException;
import io.hapax.api.RefusedException;
import io.hapax.api.StaleSchemaException;
import io.hapax.api.StoppedException;
import io.hapax.api.UnavailableException;
import io.hapax.rows.Keys;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.time.ZoneId;
import java.util.BitSet;
import java.util.Map;
import org.apache.commons.io.IOUtils;

/**
 * Encodes the calls between gateways. A request is the length of a {@link Message}, its JSON, and then any keys or
 * rows. A response is JSON with a value or a guard's error. Nothing here is stored.
 */
public final class PeerCodec {
    /** Marks a request as a gateway's own call, as opposed to a client's request that it forwards. */
    public static final String CALL = "X-Hapax-Call";

    /** Ignores unknown fields, which a newer release may send during a rolling upgrade. */
    private static final JsonMapper MAPPER = JsonMapper.builder()
            .disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES)
            .addModule(new SimpleModule()
                    .addSerializer(ZoneId.class, ToStringSerializer.instance)
                    .addSerializer(BitSet.class, new JsonSerializer<>() {
                        @Override
                        public void serialize(BitSet rows, JsonGenerator out, SerializerProvider provider)
                                throws IOException {
                            out.writeBinary(rows.toByteArray());
                        }
                    })
                    .addDeserializer(BitSet.class, new JsonDeserializer<>() {
                        @Override
                        public BitSet deserialize(JsonParser parser, DeserializationContext context)
                                throws IOException {
                            return BitSet.valueOf(parser.getBinaryValue());
                        }
                    })
                    .addDeserializer(ZoneId.class, new JsonDeserializer<>() {
                        @Override
                        public ZoneId deserialize(JsonParser parser, DeserializationContext context)
                                throws IOException {
                            return ZoneId.of(parser.getText());
                        }
                    }))
            .build();

    private enum Kind {
        MOVED,
        REFUSED,
        STALE,
        STOPPED,
        UNAVAILABLE
    }

    private record Failure(Kind kind, int code, int status, String message) {
        static Failure of(GuardException error) {
            if (error instanceof RefusedException refusal) {
                return new Failure(Kind.REFUSED, refusal.code(), refusal.status(), refusal.getMessage());
            }
            Kind kind = error instanceof MovedException
                    ? Kind.MOVED
                    : error instanceof StaleSchemaException
                            ? Kind.STALE
                            : error instanceof StoppedException ? Kind.STOPPED : Kind.UNAVAILABLE;
            return new Failure(kind, 0, 0, error.getMessage());
        }

        GuardException error() {
            return switch (kind) {
                case MOVED -> new MovedException(message);
                case REFUSED -> new RefusedException(code, status, message);
                case STALE -> new StaleSchemaException();
                case STOPPED -> new StoppedException(message);
                case UNAVAILABLE -> new UnavailableException(message);
            };
        }
    }

    private PeerCodec() {}

    static void write(Message message, OutputStream out) throws IOException {
        byte[] json = MAPPER.writeValueAsBytes(message);
        new DataOutputStream(out).writeInt(json.length);
        out.write(json);
    }

    static Message readMessage(InputStream in) throws IOException {
        return MAPPER.readValue(IOUtils.toByteArray(in, new DataInputStream(in).readInt()), Message.class);
    }

    static void write(Keys keys, OutputStream out) throws IOException {
        ByteBuffer ends =
                ByteBuffer.allocate((1 + keys.count()) * Integer.BYTES).putInt(keys.count());
        for (int key = 0; key < keys.count(); key++) {
            ends.putInt(keys.end(key));
        }
        out.write(ends.array());
        out.write(keys.bytes(), 0, keys.start(keys.count()));
    }

    static Keys readKeys(InputStream in) throws IOException {
        var ends = new int[new DataInputStream(in).readInt()];
        ByteBuffer.wrap(IOUtils.toByteArray(in, ends.length * Integer.BYTES))
                .asIntBuffer()
                .get(ends);
        return new Keys(IOUtils.toByteArray(in, ends.length == 0 ? 0 : ends[ends.length - 1]), ends, ends.length);
    }

    static byte[] answer(Object value) throws IOException {
        return MAPPER.writeValueAsBytes(Map.of("value", value));
    }

    static byte[] failure(GuardException error) throws IOException {
        return MAPPER.writeValueAsBytes(Map.of("failure", Failure.of(error)));
    }

    static <T> T readAnswer(byte[] json, Class<T> type) throws IOException {
        JsonNode answer = MAPPER.readTree(json);
        if (answer.has("failure")) {
            throw MAPPER.treeToValue(answer.get("failure"), Failure.class).error();
        }
        return MAPPER.treeToValue(answer.required("value"), type);
    }
}
