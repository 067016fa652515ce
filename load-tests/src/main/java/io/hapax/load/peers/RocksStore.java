package io.hapax.load.peers;

import io.hapax.rows.Keys;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import org.rocksdb.BlockBasedTableConfig;
import org.rocksdb.BloomFilter;
import org.rocksdb.CompressionType;
import org.rocksdb.LRUCache;
import org.rocksdb.Options;
import org.rocksdb.RocksDB;
import org.rocksdb.RocksDBException;
import org.rocksdb.WriteBatch;
import org.rocksdb.WriteOptions;

/** One multiGet and one write for a batch, with Bloom filters, a cache that holds everything, and no write-ahead log. */
final class RocksStore implements KeyStore {
    private static final byte[] NOTHING = {};

    private final RocksDB db;
    private final WriteOptions writing;

    RocksStore(Path directory) throws RocksDBException {
        RocksDB.loadLibrary();
        var tables =
                new BlockBasedTableConfig().setFilterPolicy(new BloomFilter(10)).setBlockCache(new LRUCache(2L << 30));
        var options = new Options()
                .setCreateIfMissing(true)
                .setCompressionType(CompressionType.NO_COMPRESSION)
                .setMemtablePrefixBloomSizeRatio(0.05)
                .setMemtableWholeKeyFiltering(true)
                .setTableFormatConfig(tables);
        db = RocksDB.open(options, directory.toString());
        writing = new WriteOptions().setDisableWAL(true);
    }

    @Override
    public String version() {
        return RocksDB.rocksdbVersion().toString();
    }

    @Override
    public BitSet claim(Keys keys) throws RocksDBException {
        List<byte[]> wanted = Arrays.asList(KeyStore.arrays(keys));
        List<byte[]> found = db.multiGetAsList(wanted);
        var fresh = new BitSet(keys.count());
        for (int i = 0; i < keys.count(); i++) {
            fresh.set(i, found.get(i) == null);
        }
        put(fresh.stream().mapToObj(wanted::get).toList());
        return fresh;
    }

    @Override
    public void add(Keys keys) throws RocksDBException {
        put(Arrays.asList(KeyStore.arrays(keys)));
    }

    @Override
    public void load(long count) throws Exception {
        KeyStore.super.load(count);
        db.compactRange();
    }

    private void put(List<byte[]> keys) throws RocksDBException {
        try (var batch = new WriteBatch()) {
            for (byte[] key : keys) {
                batch.put(key, NOTHING);
            }
            db.write(writing, batch);
        }
    }
}
