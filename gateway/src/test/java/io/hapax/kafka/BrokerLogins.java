package io.hapax.kafka;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.vertx.core.json.JsonObject;
import java.security.Provider;
import java.security.Security;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import javax.security.auth.callback.Callback;
import javax.security.auth.callback.CallbackHandler;
import javax.security.auth.login.AppConfigurationEntry;
import javax.security.sasl.SaslException;
import javax.security.sasl.SaslServer;
import javax.security.sasl.SaslServerFactory;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerExtensionsValidatorCallback;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallback;
import org.apache.kafka.common.security.oauthbearer.internals.secured.BasicOAuthBearerToken;

/** Runs in a test broker. It accepts one OAuth token, and stands in for MSK's side of a login with IAM. */
public final class BrokerLogins implements AuthenticateCallbackHandler {
    static final String ACCESS_KEY = "TESTACCESSKEY";
    static final String TOKEN = Stream.of(
                    "{\"alg\":\"HS256\"}", "{\"sub\":\"gateway\",\"iat\":1700000000,\"exp\":4000000000}", "signature")
            .map(part -> Base64.getUrlEncoder().withoutPadding().encodeToString(part.getBytes(UTF_8)))
            .collect(Collectors.joining("."));

    @Override
    public void configure(Map<String, ?> configs, String mechanism, List<AppConfigurationEntry> entries) {
        var provider = new Provider("IAM for tests", "1", "") {};
        provider.put("SaslServerFactory.AWS_MSK_IAM", IamServer.class.getName());
        Security.addProvider(provider);
    }

    @Override
    public void handle(Callback[] callbacks) {
        if (callbacks[0] instanceof OAuthBearerValidatorCallback login) {
            if (login.tokenValue().equals(TOKEN)) {
                login.token(new BasicOAuthBearerToken(TOKEN, Set.of(), 4_000_000_000_000L, "gateway", null));
            } else {
                login.error("invalid_token", null, null);
            }
        } else if (callbacks[0] instanceof OAuthBearerExtensionsValidatorCallback extensions
                && !extensions.inputExtensions().map().equals(Map.of("logicalCluster", "lkc-1"))) {
            extensions.error("logicalCluster", "is missing");
        }
    }

    @Override
    public void close() {}

    /** It checks whose credentials signed the request, and not the signature. */
    public static final class IamServer implements SaslServer, SaslServerFactory {
        private boolean complete;

        @Override
        public SaslServer createSaslServer(
                String mechanism, String protocol, String host, Map<String, ?> props, CallbackHandler handler) {
            return new IamServer();
        }

        @Override
        public byte[] evaluateResponse(byte[] response) throws SaslException {
            var request = new JsonObject(new String(response, UTF_8));
            complete = request.getString("x-amz-credential")
                    .matches(ACCESS_KEY + "/\\d{8}/eu-west-1/kafka-cluster/aws4_request");
            if (!complete) {
                throw new SaslException("Unknown credentials");
            }
            return "{\"version\":\"2020_10_22\",\"request-id\":\"1\"}".getBytes(UTF_8);
        }

        @Override
        public boolean isComplete() {
            return complete;
        }

        @Override
        public String[] getMechanismNames(Map<String, ?> props) {
            return new String[] {getMechanismName()};
        }

        @Override
        public String getMechanismName() {
            return "AWS_MSK_IAM";
        }

        @Override
        public String getAuthorizationID() {
            return ACCESS_KEY;
        }

        @Override
        public byte[] unwrap(byte[] incoming, int offset, int length) {
            throw new UnsupportedOperationException();
        }

        @Override
        public byte[] wrap(byte[] outgoing, int offset, int length) {
            throw new UnsupportedOperationException();
        }

        @Override
        public Object getNegotiatedProperty(String name) {
            return null;
        }

        @Override
        public void dispose() {}
    }
}
