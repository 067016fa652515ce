package io.hapax.kafka.decode;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonNode;
import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import java.io.IOException;
import java.io.InputStream;
import java.net.HttpURLConnection;
import java.net.URI;
import java.net.URLEncoder;
import java.time.Duration;
import java.util.Base64;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.StringJoiner;
import java.util.UUID;
import javax.net.ssl.HttpsURLConnection;
import javax.net.ssl.SSLContext;
import org.apache.avro.AvroRuntimeException;
import org.apache.avro.NameValidator;
import org.apache.avro.Schema;
import org.jspecify.annotations.Nullable;

/**
 * A client of Confluent's schema registry API. It asks for each schema once. A schema that the registry does not have, or
 * that cannot be used, is the record's fault; any other failure is an {@link IOException} to be retried. Thread-safe.
 */
public final class SchemaRegistry {
    /** For a schema together with all that it refers to. */
    private static final int MAX_SCHEMA_BYTES = 1 << 20;

    private static final int MAX_REFERENCES = 100;
    private static final int MAX_CACHED_BYTES = 4 << 20;
    private static final int TIMEOUT_MILLIS = 10_000;
    private static final int SCHEMA_NOT_FOUND = 40403;

    private final List<URI> urls;
    private final @Nullable String userInfo;
    private final @Nullable SSLContext tls;
    private final Cache<String, Parsed> schemas = Caffeine.newBuilder()
            .maximumWeight(MAX_CACHED_BYTES)
            .weigher((String path, Parsed schema) -> schema.sizeBytes)
            .build();

    /** Kept briefly, so that many records with one unknown id share a request. */
    private final Cache<String, String> unusable = Caffeine.newBuilder()
            .maximumSize(1000)
            .expireAfterWrite(Duration.ofSeconds(5))
            .build();

    private record Parsed(AvroType type, int sizeBytes) {}

    /**
     * @param urls of one registry's servers, which are tried in turn
     * @param userInfo {@code user:password}; null for no login
     * @param tls null for the JVM's certificate authorities
     */
    public SchemaRegistry(List<URI> urls, @Nullable String userInfo, @Nullable SSLContext tls) {
        this.urls = List.copyOf(urls);
        this.userInfo = userInfo;
        this.tls = tls;
    }

    AvroType byId(int id) throws IOException {
        return schemaAt("schemas/ids/" + id);
    }

    AvroType byGuid(UUID guid) throws IOException {
        return schemaAt("schemas/guids/" + guid);
    }

    private AvroType schemaAt(String path) throws IOException {
        Parsed known = schemas.getIfPresent(path);
        return known == null ? load(path) : known.type;
    }

    private synchronized AvroType load(String path) throws IOException {
        String problem = unusable.getIfPresent(path);
        if (problem != null) {
            throw new BadRecordException(problem);
        }
        try {
            Parsed parsed = schemas.getIfPresent(path);
            if (parsed == null) {
                var loader = new Loader();
                parsed = new Parsed(AvroType.of(loader.load(path)), loader.sizeBytes);
                schemas.put(path, parsed);
            }
            return parsed.type;
        } catch (BadRecordException | AvroRuntimeException | StackOverflowError bad) {
            // Named types can be chained deeper than the stack allows, within the limit on bytes.
            String cause = bad instanceof StackOverflowError ? "it is nested too deep" : bad.getMessage();
            problem = "The record's schema (" + path + ") cannot be used: " + cause;
            unusable.put(path, problem);
            throw new BadRecordException(problem);
        }
    }

    /** Parses one schema, after the schemas that it refers to. */
    private final class Loader {
        private final Schema.Parser parser = new Schema.Parser(NameValidator.NO_VALIDATION).setValidateDefaults(false);
        private final Set<String> seen = new HashSet<>();
        private int sizeBytes;

        Schema load(String path) throws IOException {
            JsonNode reply = get(path);
            String schema = reply.path("schema").asText();
            sizeBytes += schema.length();
            if (sizeBytes > MAX_SCHEMA_BYTES || seen.size() > MAX_REFERENCES) {
                throw tooLarge();
            }
            String type = reply.path("schemaType").asText("AVRO");
            if (!type.equals("AVRO")) {
                throw new BadRecordException("its type is " + type + ", not AVRO");
            }
            for (JsonNode reference : reply.path("references")) {
                String subject = URLEncoder.encode(reference.path("subject").asText(), UTF_8)
                        .replace("+", "%20");
                String version = "subjects/" + subject + "/versions/"
                        + reference.path("version").asInt() + "?deleted=true";
                if (seen.add(version)) {
                    load(version);
                }
            }
            return parser.parse(schema);
        }
    }

    private static BadRecordException tooLarge() {
        return new BadRecordException("it is larger than the limit of " + (MAX_SCHEMA_BYTES >> 20) + " MiB and "
                + MAX_REFERENCES + " references");
    }

    private JsonNode get(String path) throws IOException {
        var failures = new StringJoiner("; ", "Cannot read " + path + " from the schema registry: ", "");
        for (URI url : urls) {
            try {
                return get(URI.create(url.toString().replaceFirst("/*$", "/") + path));
            } catch (BadRecordException bad) {
                throw bad;
            } catch (IOException failure) {
                failures.add(url + " (" + failure.getMessage() + ")");
            }
        }
        throw new IOException(failures.toString());
    }

    /** No error repeats the reply, since the address may not be a registry's. */
    private JsonNode get(URI url) throws IOException {
        var connection = (HttpURLConnection) url.toURL().openConnection();
        if (tls != null && connection instanceof HttpsURLConnection secure) {
            secure.setSSLSocketFactory(tls.getSocketFactory());
        }
        connection.setConnectTimeout(TIMEOUT_MILLIS);
        connection.setReadTimeout(TIMEOUT_MILLIS);
        connection.setInstanceFollowRedirects(false);
        connection.setRequestProperty("Accept", "application/vnd.schemaregistry.v1+json, application/json");
        if (userInfo != null) {
            connection.setRequestProperty(
                    "Authorization", "Basic " + Base64.getEncoder().encodeToString(userInfo.getBytes(UTF_8)));
        }
        int status = connection.getResponseCode();
        try (InputStream body = status == 200 ? connection.getInputStream() : connection.getErrorStream()) {
            // The reply holds the schema as a JSON string, in which every quote is escaped.
            byte[] text = body == null ? new byte[0] : body.readNBytes(4 * MAX_SCHEMA_BYTES);
            if (status == 200 && text.length == 4 * MAX_SCHEMA_BYTES) {
                throw tooLarge();
            }
            JsonNode reply = ConnectTypes.JSON.readTree(text);
            if (status == 404 && reply.path("error_code").asInt() == SCHEMA_NOT_FOUND) {
                throw new BadRecordException("the registry does not have it");
            }
            if (status == 200 && reply.path("schema").isTextual()) {
                return reply;
            }
        } catch (JsonProcessingException notJson) {
            // Reported below.
        }
        throw new IOException(
                status == 200
                        ? "its reply holds no schema"
                        : "HTTP status " + status + (status == 401 ? "; check basic.auth.user.info" : ""));
    }
}
