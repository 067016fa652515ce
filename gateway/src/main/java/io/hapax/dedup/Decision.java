package io.hapax.dedup;

import java.util.BitSet;
import org.roaringbitmap.RoaringBitmap;

/** What the bitmaps say of some rows of a batch. Each row is in one of the sets. For one thread. */
final class Decision {
    /** New keys. They are pending until the caller confirms or releases {@link #claimedIds}. */
    final BitSet claimed = new BitSet();

    /** Keys whose row was in the table at the last snapshot, or was erased. */
    final BitSet verified = new BitSet();

    /** Keys whose row must be looked for. They are reserved until the caller releases {@link #reservedIds}. */
    final BitSet unverified = new BitSet();

    /** Keys of recent commits, which are to be decided again after a snapshot. See {@link RecentKeys}. */
    final BitSet recent = new BitSet();

    /** Rows with the key of an earlier row that is claimed or unverified, and so get the same outcome. */
    final BitSet repeated = new BitSet();

    /** Keys that another request has claimed or reserved. They are to be decided again when that ends. */
    final BitSet deferred = new BitSet();

    final Ids claimedIds = new Ids();
    final Ids reservedIds = new Ids();

    /** Which stored keys count as verified. */
    enum Trust {
        /** The table remembers forever. */
        ALL,
        VERIFIED,
        /** The same, and recent ones are left to the next snapshot. */
        VERIFIED_SOON,
        /** A DELETE is under way. */
        NONE
    }

    /** @param claiming whether new keys become pending, or are only listed */
    Segment.Visitor visitor(Bucket bucket, Trust trust, RoaringBitmap present, boolean claiming) {
        RoaringBitmap claims = claimedIds.in(bucket);
        RoaringBitmap reservations = reservedIds.in(bucket);
        boolean contended = !bucket.pending.isEmpty() || !bucket.reserved.isEmpty();
        boolean hasErased = !bucket.erased.isEmpty();
        return new Segment.Visitor() {
            @Override
            public void visit(int row, int id) {
                if (bucket.isFirstSeen(id)) {
                    claim(row, id);
                } else if (hasErased && bucket.erased.contains(id)) {
                    verified.set(row);
                } else if (contended && (bucket.pending.contains(id) || bucket.reserved.contains(id))) {
                    deferred.set(row);
                } else if (!bucket.stored.contains(id)) {
                    claim(row, id);
                } else if (trust == Trust.ALL
                        || (trust != Trust.NONE && (!bucket.unverified.contains(id) || present.contains(id)))) {
                    verified.set(row);
                } else if (trust == Trust.VERIFIED_SOON && bucket.recent.contains(id)) {
                    recent.set(row);
                } else {
                    (reservations.checkedAdd(id) ? unverified : repeated).set(row);
                }
            }

            private void claim(int row, int id) {
                (!claiming || claims.checkedAdd(id) ? claimed : repeated).set(row);
            }

            @Override
            public void end() {
                Bucket.addAll(bucket.pending, claims);
                Bucket.addAll(bucket.reserved, reservations);
            }
        };
    }
}
