package io.hapax.load.peers;

import com.mongodb.client.MongoClients;
import com.mongodb.client.MongoCollection;
import com.mongodb.client.MongoDatabase;
import com.mongodb.client.model.Filters;
import com.mongodb.client.model.InsertManyOptions;
import io.hapax.rows.Keys;
import java.util.Arrays;
import java.util.BitSet;
import java.util.HashSet;
import java.util.List;
import org.bson.BsonBinary;
import org.bson.BsonDocument;
import org.bson.Document;

/** One find and one insertMany for a batch, on the unique {@code _id} index. A failed insert costs far more than a find. */
final class MongoIndex implements KeyStore {
    private static final String ID = "_id";

    private final MongoDatabase database;
    private final MongoCollection<BsonDocument> seen;

    MongoIndex(int port) {
        database = MongoClients.create("mongodb://127.0.0.1:" + port).getDatabase("benchmark");
        seen = database.getCollection("seen", BsonDocument.class);
    }

    @Override
    public String version() {
        return database.runCommand(new Document("buildInfo", 1)).getString("version");
    }

    @Override
    public BitSet claim(Keys keys) {
        List<BsonBinary> wanted = ids(keys);
        var known = new HashSet<BsonBinary>();
        seen.find(Filters.in(ID, wanted)).batchSize(wanted.size()).forEach(found -> known.add(found.getBinary(ID)));
        var fresh = new BitSet(wanted.size());
        for (int i = 0; i < wanted.size(); i++) {
            fresh.set(i, !known.contains(wanted.get(i)));
        }
        if (!fresh.isEmpty()) {
            insert(fresh.stream().mapToObj(wanted::get).toList());
        }
        return fresh;
    }

    @Override
    public void add(Keys keys) {
        insert(ids(keys));
    }

    private void insert(List<BsonBinary> ids) {
        seen.insertMany(
                ids.stream().map(id -> new BsonDocument(ID, id)).toList(), new InsertManyOptions().ordered(false));
    }

    private static List<BsonBinary> ids(Keys keys) {
        return Arrays.stream(KeyStore.arrays(keys)).map(BsonBinary::new).toList();
    }
}
