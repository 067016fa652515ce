package io.hapax.cluster;

import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.KeyPair;
import java.security.KeyPairGenerator;
import java.security.spec.X509EncodedKeySpec;
import java.util.Base64;
import java.util.UUID;
import javax.crypto.KeyAgreement;
import org.apache.commons.codec.digest.HmacAlgorithms;
import org.apache.commons.codec.digest.HmacUtils;

/**
 * A key pair for one run of a gateway. Two gateways derive a shared secret from their keys (Diffie-Hellman). Neither a
 * reader of the registry nor a program that took over a port can therefore impersonate a gateway.
 */
final class PeerIdentity {
    private static final String CURVE = "X25519";

    final String id = UUID.randomUUID().toString();
    private final KeyPair pair;

    PeerIdentity() {
        try {
            pair = KeyPairGenerator.getInstance(CURVE).generateKeyPair();
        } catch (GeneralSecurityException missing) {
            throw new IllegalStateException("This Java has no " + CURVE, missing);
        }
    }

    String publicKey() {
        return Base64.getEncoder().encodeToString(pair.getPublic().getEncoded());
    }

    /** The token that the sender, which is either this gateway or the other, presents. */
    String tokenOf(String sender, Registry.Member other) throws GeneralSecurityException {
        KeyAgreement agreement = KeyAgreement.getInstance(CURVE);
        agreement.init(pair.getPrivate());
        var encoded = new X509EncodedKeySpec(Base64.getDecoder().decode(other.publicKey()));
        agreement.doPhase(KeyFactory.getInstance(CURVE).generatePublic(encoded), true);
        return sender + " " + new HmacUtils(HmacAlgorithms.HMAC_SHA_256, agreement.generateSecret()).hmacHex(sender);
    }
}
