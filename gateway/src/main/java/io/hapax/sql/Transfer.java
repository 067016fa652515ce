package io.hapax.sql;

import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A statement that moves whole parts into a table, or gives its name to another table. */
public sealed interface Transfer {
    /** The tables that may gain rows. */
    List<Destination> destinations();

    /** ATTACH, REPLACE and MOVE commands of one ALTER. */
    record Parts(List<Move> moves) implements Transfer {
        @Override
        public List<Destination> destinations() {
            return moves.stream().<Destination>map(Move::target).distinct().toList();
        }
    }

    /**
     * One of those commands.
     *
     * @param source null for the target's own detached parts
     * @param replaces whether the target loses the rows that it has in that partition
     */
    record Move(Destination.@Nullable Table source, Destination.Table target, Selector selector, boolean replaces) {}

    /** A lone DETACH PARTITION or PART. Its rows may come back by an ATTACH. */
    record Detach(Destination.Table table, Selector selector) implements Transfer {
        @Override
        public List<Destination> destinations() {
            return List.of();
        }
    }

    /** RENAME or EXCHANGE, step by step. Where databases are renamed, their names stand in the place of tables'. */
    record Renames(List<Rename> steps, boolean exchanges, boolean ofDatabases) implements Transfer {
        @Override
        public List<Destination> destinations() {
            return steps.stream()
                    .flatMap(step -> exchanges ? Stream.of(step.from(), step.to()) : Stream.of(step.to()))
                    .map(name -> ofDatabases ? new Destination.Matching(name.table(), null) : (Destination) name)
                    .toList();
        }

        /** The present name of the table that will have this name. Empty if the name ends up unused. */
        public Optional<TableName> origin(TableName name, String database) {
            TableName origin = name;
            for (int index = steps.size() - 1; index >= 0; index--) {
                TableName from = resolve(steps.get(index).from(), origin, database);
                TableName to = resolve(steps.get(index).to(), origin, database);
                if (origin.equals(from) && !exchanges) {
                    return Optional.empty();
                }
                origin = origin.equals(to) ? from : origin.equals(from) ? to : origin;
            }
            return Optional.of(origin);
        }

        private TableName resolve(Destination.Table written, TableName traced, String database) {
            return ofDatabases ? new TableName(written.table(), traced.table()) : written.resolve(database);
        }
    }

    record Rename(Destination.Table from, Destination.Table to) {}

    /**
     * CREATE or REPLACE TABLE, with rows from a query or a clone.
     *
     * @param definition the statement from the end of the table's name on
     */
    record Creation(Destination.Table table, boolean mayCreate, boolean mayReplace, String definition)
            implements Transfer {
        @Override
        public List<Destination> destinations() {
            return List.of(table);
        }
    }

    /** A transfer whose rows the gateway cannot identify. */
    record Opaque(List<Destination> destinations, String reason) implements Transfer {}

    /** Which parts a command is about. */
    record Selector(Kind kind, String text) {
        public enum Kind {
            ALL,
            PARTITION_ID,
            /** The text is the client's SQL for the value of the partition key. */
            PARTITION,
            PART
        }
    }
}
