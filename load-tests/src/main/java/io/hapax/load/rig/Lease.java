package io.hapax.load.rig;

import io.vertx.core.json.JsonObject;
import java.net.URI;
import java.util.List;
import java.util.Optional;

/** Who writes a table or one of its shards, and who is ready to, as a gateway reports it. */
public record Lease(Optional<URI> owner, List<URI> standbys) {
    public static List<Lease> allIn(JsonObject tableStatus) {
        return tableStatus.getJsonArray("leases").stream()
                .map(JsonObject.class::cast)
                .map(lease -> new Lease(
                        Optional.ofNullable(lease.getString("owner")).map(URI::create),
                        lease.getJsonArray("standbys").stream()
                                .map(url -> URI.create(url.toString()))
                                .toList()))
                .toList();
    }
}
