package io.hapax.store.state;

import io.hapax.api.Doubt;
import io.hapax.dictionary.KeyIdSet;
import io.hapax.parts.PartFilter;
import io.hapax.protocol.Checkpoint;
import io.hapax.protocol.DictionaryManifest;
import io.hapax.protocol.SyncedParts;
import io.hapax.store.server.Json;
import java.io.IOException;
import java.util.List;
import java.util.Map;

/** A checkpoint as the columns {@code state} and {@code live} of {@code hapax.checkpoints} hold it. */
final class CheckpointFormat {
    /** Up to release 0.2.0: one dictionary, and one bitmap, which has a column of its own. */
    private record Version2(DictionaryManifest lineage, SyncedParts coverage, List<Doubt> doubts) {}

    private CheckpointFormat() {}

    static byte[] write(Checkpoint checkpoint) throws IOException {
        return Json.MAPPER.writeValueAsBytes(checkpoint);
    }

    /** @param forever whether the table remembers forever, so that an old bitmap may hold keys whose rows are gone */
    static Checkpoint read(long sequence, String state, byte[] live, boolean forever) throws IOException {
        if (live.length == 0) {
            return Json.MAPPER.readValue(state, Checkpoint.class);
        }
        Version2 old = Json.MAPPER.readValue(state, Version2.class);
        KeyIdSet stored = KeyIdSet.deserialize(live);
        Map<String, KeyIdSet> ids = forever
                ? Map.of(Checkpoint.Segment.STORED, stored, Checkpoint.Segment.UNVERIFIED, stored)
                : Map.of(Checkpoint.Segment.STORED, stored);
        SyncedParts parts = old.coverage;
        var synced = new SyncedParts(
                parts.tableUuid(),
                parts.keyTypes(),
                parts.parts(),
                parts.clock(),
                null,
                forever,
                parts.duplicateRows(),
                0,
                false,
                true,
                parts.marks());
        return new Checkpoint(
                sequence,
                List.of(new Checkpoint.Segment(0, old.lineage, 0, 0, PartFilter.ALL, ids)),
                synced,
                old.doubts);
    }
}
