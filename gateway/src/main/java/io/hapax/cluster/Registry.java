package io.hapax.cluster;

import java.io.IOException;
import java.net.URI;
import java.util.List;

/** The list of gateways, stored in ClickHouse. It holds their addresses; only heartbeats show that they are alive. */
public interface Registry {
    /**
     * One run of a gateway.
     *
     * @param publicKey as {@link PeerIdentity} makes it
     * @param certificate PEM text of the certificate that it serves; empty for none
     */
    record Member(String id, URI url, String publicKey, String certificate) {}

    List<Member> members() throws IOException;

    void register(Member member) throws IOException;

    void deregister(String id) throws IOException;
}
