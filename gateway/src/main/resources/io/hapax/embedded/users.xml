<!-- Rewritten at every start. Put your own accounts in users.d/. -->
<clickhouse>
  <profiles>
    <default>
      <!-- As on a server; `clickhouse local` turns these on. -->
      <implicit_select>0</implicit_select>
      <allow_introspection_functions>0</allow_introspection_functions>
      <mutations_sync>0</mutations_sync>
      <!-- `clickhouse local` takes any path in these, and no grant covers them. -->
      <format_schema_source>string</format_schema_source>
      <constraints>
        <format_schema_source><const/></format_schema_source>
        <output_format_schema><const/></output_format_schema>
        <format_template_row><const/></format_template_row>
        <format_template_resultset><const/></format_template_resultset>
        <input_format_record_errors_file_path><const/></input_format_record_errors_file_path>
        <merge_tree_disk><const/></merge_tree_disk>
      </constraints>
    </default>
    <one_session>
      <max_sessions_for_user>1</max_sessions_for_user>
    </one_session>
  </profiles>
  <users>
    <!-- The engine starts only if `default` needs no password. Its one session is taken for as long as it runs. -->
    <default>
      <password/>
      <profile>one_session</profile>
      <grants>
        <query>GRANT SYSTEM LISTEN, CREATE ARBITRARY TEMPORARY TABLE ON *.*</query>
        <query>GRANT TABLE ENGINE ON File</query>
        <query>GRANT READ, WRITE ON FILE</query>
      </grants>
    </default>
    <hapax>
      <password_sha256_hex>{digest}</password_sha256_hex>
      <grants>
        <query>GRANT ALL ON *.*</query>

        <!-- WRITE on a source brings its table engine, and these engines take paths in their settings. -->
        <query>REVOKE SOURCES ON *.*</query>
        <query>GRANT READ ON URL, READ ON S3, READ ON AZURE, READ ON HDFS</query>
        <query>GRANT REMOTE, MYSQL, POSTGRES, MONGO, REDIS ON *.*</query>

        <!-- Only the engines that take no path, command or format. -->
        <query>REVOKE TABLE ENGINE ON *</query>
        <query>
          GRANT TABLE ENGINE ON MergeTree, TABLE ENGINE ON ReplacingMergeTree, TABLE ENGINE ON SummingMergeTree,
            TABLE ENGINE ON AggregatingMergeTree, TABLE ENGINE ON CoalescingMergeTree,
            TABLE ENGINE ON CollapsingMergeTree, TABLE ENGINE ON VersionedCollapsingMergeTree,
            TABLE ENGINE ON GraphiteMergeTree, TABLE ENGINE ON Replicated*,
            TABLE ENGINE ON Log, TABLE ENGINE ON TinyLog, TABLE ENGINE ON StripeLog, TABLE ENGINE ON Memory,
            TABLE ENGINE ON Null, TABLE ENGINE ON Set, TABLE ENGINE ON Join, TABLE ENGINE ON Buffer,
            TABLE ENGINE ON Merge, TABLE ENGINE ON Alias, TABLE ENGINE ON Distributed, TABLE ENGINE ON KeeperMap,
            TABLE ENGINE ON GenerateRandom, TABLE ENGINE ON TimeSeries, TABLE ENGINE ON Atomic
        </query>

        <!-- Here a dictionary's source may be any shell command. -->
        <query>REVOKE CREATE DICTIONARY ON *.*</query>

        <!-- A view must not borrow the rights that this account lacks. -->
        <query>REVOKE ALLOW SQL SECURITY NONE ON *.*</query>
        <query>REVOKE SET DEFINER ON default</query>

        <!-- The process and its ports are the gateway's business. -->
        <query>REVOKE SYSTEM LISTEN, SYSTEM SHUTDOWN, SYSTEM JEMALLOC, SYSTEM INSTRUMENT ADD ON *.*</query>
      </grants>
    </hapax>
  </users>
</clickhouse>
