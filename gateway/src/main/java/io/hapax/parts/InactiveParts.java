package io.hapax.parts;

import java.util.List;

/**
 * Parts that have been merged, mutated or dropped, as far as ClickHouse still lists them.
 *
 * @param recent those that were asked for
 * @param total how many the table has. ClickHouse goes through all of them to list any.
 */
public record InactiveParts(List<Part> recent, long total) {
    public static final InactiveParts NONE = new InactiveParts(List.of(), 0);
}
