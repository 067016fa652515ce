package io.hapax.kafka;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.sun.net.httpserver.HttpServer;
import io.hapax.testing.Capability;
import io.hapax.testing.GatewayProcess;
import io.hapax.testing.Needs;
import io.hapax.testing.TestEngine;
import io.hapax.testing.Usage;
import io.vertx.core.json.JsonObject;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyStore;
import java.util.Base64;
import java.util.List;
import org.apache.kerby.kerberos.kerb.server.SimpleKdcServer;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** OAuth, MSK's IAM and Kerberos, each over TLS with a client certificate from a keystore. One story, since it needs its own broker. */
@Tag("long")
@Needs(Capability.EMBEDDED)
class SourceLoginsTest {
    private static final String BROKER_LOGINS = """
            sasl.enabled.mechanisms=OAUTHBEARER,AWS_MSK_IAM,GSSAPI
            sasl.kerberos.service.name=kafka
            ssl.truststore.location={store}
            ssl.truststore.password=%1$s
            listener.name.sasl_ssl.ssl.client.auth=required
            listener.name.sasl_ssl.oauthbearer.sasl.server.callback.handler.class=%2$s
            listener.name.sasl_ssl.oauthbearer.sasl.jaas.config=\
            org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required;
            listener.name.sasl_ssl.aws_msk_iam.sasl.jaas.config=\
            org.apache.kafka.common.security.plain.PlainLoginModule required;
            listener.name.sasl_ssl.gssapi.sasl.jaas.config=com.sun.security.auth.module.Krb5LoginModule required \
            useKeyTab=true storeKey=true keyTab="%3$s" principal="kafka/localhost@EXAMPLE.COM";
            """;

    @TempDir
    Path directory;

    @Test
    void eachLoginReadsItsTopic() throws Exception {
        Path secrets = Files.createDirectory(directory.resolve("secrets"));
        SimpleKdcServer kdc = startKdc(secrets.resolve("keytab"));
        String krb5 = "-Djava.security.krb5.conf=" + directory.resolve("krb5.conf");
        HttpServer tokens = startTokenEndpoint();
        String tokenAddress = "127.0.0.1:" + tokens.getAddress().getPort();
        try (var broker = new TestBroker(
                        BROKER_LOGINS.formatted(
                                TestBroker.STORE_PASSWORD, BrokerLogins.class.getName(), secrets.resolve("keytab")),
                        krb5);
                var engine = TestEngine.own(directory.resolve("engine"));
                var gateway = new GatewayProcess(
                        engine,
                        engine.url(),
                        directory.resolve("data"),
                        krb5,
                        "--secrets-dir=" + secrets,
                        "HAPAX_KAFKA_BROKERS=" + broker.secureAddress + "," + tokenAddress,
                        "HAPAX_SECRET_STORE=" + TestBroker.STORE_PASSWORD,
                        "HAPAX_SECRET_OAUTH=oauth-51c",
                        "AWS_ACCESS_KEY_ID=" + BrokerLogins.ACCESS_KEY,
                        "AWS_SECRET_ACCESS_KEY=for-tests",
                        "AWS_REGION=eu-west-1",
                        "AWS_EC2_METADATA_DISABLED=true")) {
            copyStores(broker, secrets);
            var usage = Usage.guardedBy(gateway);
            List<JsonObject> logins = List.of(
                    JsonObject.of(
                            "sasl.mechanism", "OAUTHBEARER",
                            "sasl.oauthbearer.token.endpoint.url", "http://" + tokenAddress + "/token",
                            "sasl.oauthbearer.client.credentials.client.id", "hapax",
                            "sasl.oauthbearer.client.credentials.client.secret", "env:HAPAX_SECRET_OAUTH",
                            "sasl.oauthbearer.extensions", "logicalCluster=lkc-1"),
                    JsonObject.of("sasl.mechanism", "AWS_MSK_IAM"),
                    JsonObject.of(
                            "sasl.mechanism",
                            "GSSAPI",
                            "sasl.username",
                            "hapax@EXAMPLE.COM",
                            "sasl.kerberos.keytab",
                            "file:keytab"));
            for (int metric = 0; metric < logins.size(); metric++) {
                var source = new TestSource(gateway, usage.table(), broker.newTopic(1), 1);
                broker.send(source.topic(), Usage.rows(List.of(metric)));
                JsonObject properties = logins.get(metric)
                        .put("bootstrap.servers", "SASL_SSL://" + broker.secureAddress)
                        .put("security.protocol", "SASL_SSL")
                        .put("ssl.keystore.type", "PKCS12")
                        .put("ssl.keystore.location", "file:client.p12")
                        .put("ssl.keystore.password", "env:HAPAX_SECRET_STORE")
                        .put("ssl.truststore.location", "file:trusted.jks")
                        .put("ssl.truststore.password", "env:HAPAX_SECRET_STORE");
                source.start(JsonObject.of(
                        "table", usage.table(), "topics", List.of(source.topic()), "properties", properties));
                source.awaitStatus(
                        status -> assertThat(status.getJsonObject("activity").getLong("written"))
                                .as(status.encode())
                                .isEqualTo(1));
            }
            assertThat(usage.stored()).containsExactly(0, 1, 2);
        } finally {
            tokens.stop(0);
            kdc.stop();
        }
    }

    private SimpleKdcServer startKdc(Path keytab) throws Exception {
        var kdc = new SimpleKdcServer();
        kdc.setWorkDir(directory.toFile());
        kdc.setKdcHost("127.0.0.1");
        kdc.setAllowUdp(false);
        kdc.init();
        kdc.start();
        kdc.createAndExportPrincipals(keytab.toFile(), "kafka/localhost@EXAMPLE.COM", "hapax@EXAMPLE.COM");
        return kdc;
    }

    private static HttpServer startTokenEndpoint() throws IOException {
        String login = "Basic " + Base64.getEncoder().encodeToString("hapax:oauth-51c".getBytes(UTF_8));
        HttpServer server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        server.createContext("/token", exchange -> {
            boolean known = login.equals(exchange.getRequestHeaders().getFirst("Authorization"));
            exchange.sendResponseHeaders(known ? 200 : 401, 0);
            exchange.getResponseBody()
                    .write(JsonObject.of("access_token", known ? BrokerLogins.TOKEN : "")
                            .toBuffer()
                            .getBytes());
            exchange.close();
        });
        server.start();
        return server;
    }

    /** The client has the broker's own key, which the broker trusts. */
    private static void copyStores(TestBroker broker, Path secrets) throws Exception {
        char[] password = TestBroker.STORE_PASSWORD.toCharArray();
        Path keys = Files.copy(broker.directory.resolve("broker.p12"), secrets.resolve("client.p12"));
        var trusted = KeyStore.getInstance("JKS");
        trusted.load(null, null);
        trusted.setCertificateEntry(
                "broker", KeyStore.getInstance(keys.toFile(), password).getCertificate("broker"));
        try (var out = Files.newOutputStream(secrets.resolve("trusted.jks"))) {
            trusted.store(out, password);
        }
    }
}
