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
 * A key pair for one run of a gateway. Any two gateways derive the same secret from it and the other's public key. So
 * whoever can only read the registry cannot pass for a gateway, and neither can a program that has taken over a port.
 */
final class Identity {
    private static final String CURVE = "X25519";

    final String id = UUID.randomUUID().toString();
    private final KeyPair pair;

    Identity() {
        try {
            pair = KeyPairGenerator.getInstance(CURVE).generateKeyPair();
        } catch (GeneralSecurityException missing) {
            throw new IllegalStateException("This Java has no " + CURVE, missing);
        }
    }

    String publicKey() {
        return Base64.getEncoder().encodeToString(pair.getPublic().getEncoded());
    }

    /** What the speaker, which is this gateway or that one, shows the other. */
    String passOf(String speaker, Registry.Member other) throws GeneralSecurityException {
        KeyAgreement agreement = KeyAgreement.getInstance(CURVE);
        agreement.init(pair.getPrivate());
        var encoded = new X509EncodedKeySpec(Base64.getDecoder().decode(other.publicKey()));
        agreement.doPhase(KeyFactory.getInstance(CURVE).generatePublic(encoded), true);
        return speaker + " " + new HmacUtils(HmacAlgorithms.HMAC_SHA_256, agreement.generateSecret()).hmacHex(speaker);
    }
}
