package io.hapax.store.upsert;

import io.hapax.api.GuardOptions;
import io.hapax.api.StoppedException;
import io.hapax.sql.TableName;
import io.hapax.store.server.Catalog;
import io.hapax.store.server.ServerConnection;
import io.hapax.store.server.TableInfo;
import io.hapax.store.table.Inspection;
import io.hapax.store.table.TableStore;
import io.hapax.upsert.ddl.UnsupportedStatements;
import io.micrometer.core.instrument.Timer;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/** Snapshots and commits on a primary-key table's storage. The snapshots also watch the views that users read. */
public final class StorageStore extends TableStore {
    private final Catalog catalog;
    private final TableName table;

    public StorageStore(
            ServerConnection server, TableName table, GuardOptions options, Duration commitTimeout, Timer commits) {
        super(server, StorageTable.storageOf(table), options, commitTimeout, commits);
        this.catalog = server.catalog();
        this.table = table;
    }

    @Override
    protected List<TableInfo> inspectRelated(Inspection inspection, List<String> attention) throws IOException {
        var views = new ArrayList<TableInfo>();
        views.add(StorageTable.view(catalog, table)
                .orElseThrow(() -> new StoppedException("Table " + table + " is gone")));
        TableInfo.read(catalog, StorageTable.changelogOf(table)).ifPresent(views::add);
        for (TableInfo view : views) {
            view.dependents()
                    .forEach(idle -> attention.add("The view %s reads %s, which %s"
                            .formatted(idle, view.name(), UnsupportedStatements.FEEDS_NO_VIEW)));
        }
        return views;
    }
}
