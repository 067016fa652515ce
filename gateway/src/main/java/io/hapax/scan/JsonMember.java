package io.hapax.scan;

import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * A name in the objects that one {@link JsonScanner} reads. It remembers which member last followed it, and the text between
 * their values, such as {@code , "name": }. Where that text comes again, it need not be parsed. For one thread at a time.
 */
final class JsonMember {
    private static final int HEAD_BYTES = 2 * Long.BYTES;

    final int capture;
    final @Nullable JsonTimes times;

    /** The last row that had this member, by the scanner's count. */
    long lastRow;

    JsonMember next = this;

    /** The length of the text before the next member's value. */
    int gapBytes;

    // That text's first two words. No input matches them as they start out.
    private long first = 1;
    private long second;
    private long firstMask;
    private long secondMask;

    /** All of it, if it is longer. */
    private byte[] longGap = {};

    JsonMember(int capture, @Nullable JsonTimes times) {
        this.capture = capture;
        this.times = times;
    }

    /** Whether the same text as last time follows this member's value, which ends at that position. */
    boolean isFollowedAsBefore(Input in, int at) {
        return in.limit - at >= HEAD_BYTES
                && (Input.word(in.bytes, at) & firstMask) == first
                && (Input.word(in.bytes, at + Long.BYTES) & secondMask) == second
                && (gapBytes <= HEAD_BYTES || hasLongGap(in, at));
    }

    private boolean hasLongGap(Input in, int at) {
        return in.limit - at >= gapBytes && Arrays.equals(in.bytes, at, at + gapBytes, longGap, 0, gapBytes);
    }

    /** Remembers that {@code [from, to)} has led from this member's value to that one's. */
    void followedBy(JsonMember member, Input in, int from, int to) {
        next = member;
        gapBytes = to - from;
        firstMask = Input.firstBytes(gapBytes);
        secondMask = Input.firstBytes(Math.max(0, gapBytes - Long.BYTES));
        first = Input.paddedWord(in.bytes, from) & firstMask;
        second = Input.paddedWord(in.bytes, from + Long.BYTES) & secondMask;
        if (gapBytes > HEAD_BYTES) {
            longGap = in.copy(from, to);
        }
    }
}
