package io.hapax.store.upsert;

import io.hapax.api.GuardOptions;
import io.hapax.api.StoppedException;
import io.hapax.clickhouse.ClickHouseException;
import io.hapax.parts.TableSnapshot;
import io.hapax.protocol.Session;
import io.hapax.sql.TableName;
import io.hapax.store.server.Catalog;
import io.hapax.store.server.ServerConnection;
import io.hapax.store.server.TableInfo;
import io.hapax.store.table.Inspection;
import io.hapax.store.table.TableStore;
import io.hapax.upsert.ddl.UnsupportedStatements;
import io.hapax.upsert.merge.UpsertSchema;
import io.micrometer.core.instrument.Timer;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;

/** Snapshots and commits on a primary-key table's storage. The snapshots also watch the views that users read. */
public final class StorageStore extends TableStore {
    private final StorageDdl ddl;
    private volatile boolean migrated;

    public StorageStore(
            ServerConnection server, TableName table, GuardOptions options, Duration commitTimeout, Timer commits)
            throws ClickHouseException {
        super(server, StorageNames.storageOf(table), options, commitTimeout, commits);
        ddl = new StorageDdl(server, table, new UpsertSchema(Objects.requireNonNull(options.primaryKey())));
    }

    @Override
    public TableSnapshot snapshot(Session session) throws IOException {
        if (!migrated) {
            new StorageMigration(ddl).run(session);
        }
        TableSnapshot snapshot = super.snapshot(session);
        migrated = true;
        return snapshot;
    }

    @Override
    protected List<TableInfo> inspectRelated(Inspection inspection, List<String> attention) throws IOException {
        Catalog catalog = ddl.server().catalog();
        if (StorageViews.find(catalog, ddl.table()).isEmpty()) {
            throw new StoppedException("Table " + ddl.table() + " is gone");
        }
        var views = new ArrayList<TableInfo>();
        for (TableName name : StorageNames.viewsOf(ddl.table())) {
            TableInfo.read(catalog, name).ifPresent(views::add);
        }
        for (TableInfo view : views) {
            view.dependents()
                    .forEach(idle -> attention.add("The view %s reads %s, which %s"
                            .formatted(idle, view.name(), UnsupportedStatements.FEEDS_NO_VIEW)));
        }
        return views;
    }
}
