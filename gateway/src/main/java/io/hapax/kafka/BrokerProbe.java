package io.hapax.kafka;

import java.io.DataInputStream;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ProtocolException;
import java.net.Socket;
import java.net.UnknownHostException;
import java.util.HexFormat;
import java.util.List;
import java.util.StringJoiner;
import javax.net.ssl.SSLContext;
import org.apache.commons.io.function.IOFunction;
import org.jspecify.annotations.Nullable;

/**
 * Checks that the bootstrap addresses are Kafka brokers before a client connects. Kafka's client takes the first four
 * bytes of any answer for a length and allocates it: 350 MB for a TLS alert, 1.2 GB for "HTTP". One mistyped port would
 * end the gateway at every start.
 */
final class BrokerProbe {
    private static final int TIMEOUT_MILLIS = 5000;
    private static final int MAX_ANSWER_BYTES = 1 << 20;

    /** The length, and then ApiVersions in version 0 with no client id. A broker answers it before any login. */
    private static final byte[] API_VERSIONS_REQUEST =
            HexFormat.of().parseHex("0000000a" + "0012" + "0000" + "00000001" + "ffff");

    private BrokerProbe() {}

    /**
     * Passes if one address answers as a broker and none as something else. A name may have several addresses, and the
     * client may try any of them.
     */
    static void check(
            List<InetSocketAddress> brokers, @Nullable SSLContext tls, IOFunction<String, InetAddress[]> resolver)
            throws IOException {
        var silent = new StringJoiner("; ", "No broker answers: ", "");
        boolean answered = false;
        for (InetSocketAddress broker : brokers) {
            String name = broker.getHostString() + ":" + broker.getPort();
            InetAddress[] addresses = {};
            try {
                addresses = resolver.apply(broker.getHostString());
            } catch (UnknownHostException unknown) {
                silent.add(name + " (" + unknown + ")");
            }
            for (InetAddress address : addresses) {
                try {
                    ask(broker, address, tls);
                    answered = true;
                } catch (ProtocolException wrongProtocol) {
                    throw new IOException(name + " " + wrongProtocol.getMessage(), wrongProtocol);
                } catch (IOException failure) {
                    silent.add(name + " (" + failure + ")");
                }
            }
        }
        if (!answered) {
            throw new IOException(silent.toString());
        }
    }

    private static void ask(InetSocketAddress broker, InetAddress address, @Nullable SSLContext tls)
            throws IOException {
        try (var plain = new Socket()) {
            plain.connect(new InetSocketAddress(address, broker.getPort()), TIMEOUT_MILLIS);
            plain.setSoTimeout(TIMEOUT_MILLIS);
            Socket socket = tls == null
                    ? plain
                    : tls.getSocketFactory().createSocket(plain, broker.getHostString(), broker.getPort(), true);
            socket.getOutputStream().write(API_VERSIONS_REQUEST);
            int length = new DataInputStream(socket.getInputStream()).readInt();
            if (length >>> 16 == 0x1503) {
                throw new ProtocolException("speaks TLS; set security.protocol to SSL or SASL_SSL");
            }
            if (length < 0 || length > MAX_ANSWER_BYTES) {
                throw new ProtocolException("is not a Kafka broker");
            }
        }
    }
}
