package io.hapax.kafka;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeSet;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.kafka.common.security.oauthbearer.ClientJwtValidator;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule;
import org.apache.kafka.common.security.plain.PlainLoginModule;
import org.apache.kafka.common.security.scram.ScramLoginModule;
import software.amazon.msk.auth.iam.IAMClientCallbackHandler;
import software.amazon.msk.auth.iam.IAMLoginModule;

/**
 * Writes the JAAS configuration and the handler classes for a source's SASL mechanism. A source cannot give those itself,
 * since they name code to run.
 *
 * @param values the client's properties, which are changed in place
 */
record SaslLogin(Map<String, String> values, SourceOptions options) {
    private static final String TOKEN_URL = "sasl.oauthbearer.token.endpoint.url";

    /** Kafka's client calls only the token endpoints that this system property lists. */
    private static final String ALLOWED_URLS = "org.apache.kafka.sasl.oauthbearer.allowed.urls";

    private static final Pattern EXTENSION = Pattern.compile("\\s*([A-Za-z]+)=(\\S+)\\s*");

    void configure(boolean used) throws SourceException {
        if (!used) {
            Optional<String> stray = values.keySet().stream()
                    .filter(name -> name.startsWith("sasl."))
                    .findAny();
            if (stray.isPresent()) {
                throw SourceException.invalid(
                        "Property " + stray.get() + " needs security.protocol SASL_SSL or SASL_PLAINTEXT");
            }
            return;
        }
        String login = switch (values.getOrDefault("sasl.mechanism", "")) {
            case "PLAIN" -> withPassword(PlainLoginModule.class);
            case "SCRAM-SHA-256", "SCRAM-SHA-512" -> withPassword(ScramLoginModule.class);
            case "OAUTHBEARER" -> oauth();
            case "AWS_MSK_IAM" -> mskIam();
            case "GSSAPI" -> kerberos();
            default ->
                throw SourceException.invalid(
                        "SASL needs a sasl.mechanism: PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER, AWS_MSK_IAM or GSSAPI");
        };
        values.put("sasl.jaas.config", login + ";");
    }

    private String withPassword(Class<?> module) throws SourceException {
        return module.getName() + " required username=" + quote(required("sasl.username")) + " password="
                + quote(required("sasl.password"));
    }

    private String oauth() throws SourceException {
        allowTokenUrl(options.checkUrl(TOKEN_URL, required(TOKEN_URL)).toString());
        required("sasl.oauthbearer.client.credentials.client.id");
        required("sasl.oauthbearer.client.credentials.client.secret");
        values.put("sasl.login.callback.handler.class", OAuthBearerLoginCallbackHandler.class.getName());
        // The default validator needs a library that only brokers have.
        values.put("sasl.oauthbearer.jwt.validator.class", ClientJwtValidator.class.getName());
        var login = new StringBuilder(OAuthBearerLoginModule.class.getName() + " required");
        String extensions = values.get("sasl.oauthbearer.extensions");
        for (String extension : extensions == null ? new String[0] : extensions.split(",", -1)) {
            Matcher parts = EXTENSION.matcher(extension);
            if (!parts.matches()) {
                throw SourceException.invalid(
                        "Property sasl.oauthbearer.extensions must look like name=value,name=value");
            }
            login.append(" extension_").append(parts.group(1)).append('=').append(quote(parts.group(2)));
        }
        return login.toString();
    }

    private static synchronized void allowTokenUrl(String url) {
        var urls = new TreeSet<>(List.of(System.getProperty(ALLOWED_URLS, url).split(",", -1)));
        urls.add(url);
        System.setProperty(ALLOWED_URLS, String.join(",", urls));
    }

    /** It logs in with the gateway's own AWS credentials, so it counts as using a secret. */
    private String mskIam() throws SourceException {
        options.requireBrokers("sasl.mechanism AWS_MSK_IAM");
        values.put("sasl.client.callback.handler.class", IAMClientCallbackHandler.class.getName());
        return IAMLoginModule.class.getName() + " required";
    }

    private String kerberos() throws SourceException {
        values.putIfAbsent("sasl.kerberos.service.name", "kafka");
        return "com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true storeKey=true doNotPrompt=true keyTab="
                + quote(required("sasl.kerberos.keytab")) + " principal=" + quote(required("sasl.username"));
    }

    private String required(String name) throws SourceException {
        String value = values.get(name);
        if (value == null) {
            throw SourceException.invalid(
                    "The sasl.mechanism " + values.get("sasl.mechanism") + " needs the property " + name);
        }
        return value;
    }

    private static String quote(String text) {
        return '"'
                + text.replace("\\", "\\\\")
                        .replace("\"", "\\\"")
                        .replace("\n", "\\n")
                        .replace("\r", "\\r")
                + '"';
    }
}
