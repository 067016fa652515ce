<profiles>
  <read_only><readonly>1</readonly></read_only>
  <semicolons><format_csv_delimiter>;</format_csv_delimiter><date_time_input_format>basic</date_time_input_format></semicolons>
  <constrained>
    <max_partitions_per_insert_block>2</max_partitions_per_insert_block>
    <constraints><max_partitions_per_insert_block><readonly/></max_partitions_per_insert_block></constraints>
  </constrained>
</profiles>
<quotas>
  <two_inserts><interval><duration>31536000</duration><query_inserts>2</query_inserts></interval></two_inserts>
</quotas>
<users>
  <owner>
    <password>owner-secret</password>
    <grants>
      <query>GRANT ALL ON access.*</query>
      <query>GRANT CREATE TEMPORARY TABLE ON *.*</query>
      <query>GRANT TABLE ENGINE ON MergeTree</query>
    </grants>
  </owner>
  <inserter>
    <password>inserter-secret</password>
    <grants><query>GRANT INSERT ON access.*</query></grants>
  </inserter>
  <column_inserter>
    <password>column_inserter-secret</password>
    <grants><query>GRANT INSERT(id, value) ON access.columns</query></grants>
  </column_inserter>
  <table_inserter>
    <password>table_inserter-secret</password>
    <grants><query>GRANT INSERT ON access.granted</query></grants>
  </table_inserter>
  <selector>
    <password>selector-secret</password>
    <grants><query>GRANT SELECT ON access.*</query></grants>
  </selector>
  <read_only>
    <password>read_only-secret</password>
    <profile>read_only</profile>
    <grants><query>GRANT SELECT, INSERT ON access.*</query></grants>
  </read_only>
  <semicolons>
    <password>semicolons-secret</password>
    <profile>semicolons</profile>
    <grants><query>GRANT SELECT, INSERT ON access.*</query></grants>
  </semicolons>
  <constrained>
    <password>constrained-secret</password>
    <profile>constrained</profile>
    <grants><query>GRANT SELECT, INSERT ON access.*</query></grants>
  </constrained>
  <rationed>
    <password>rationed-secret</password>
    <quota>two_inserts</quota>
    <grants><query>GRANT SELECT, INSERT ON access.*</query></grants>
  </rationed>
  <at_home>
    <password>at_home-secret</password>
    <default_database>access</default_database>
    <grants><query>GRANT SELECT, INSERT ON access.*</query></grants>
  </at_home>
  <loopback_only>
    <password/>
    <networks><ip>127.0.0.1</ip></networks>
    <grants><query>GRANT SELECT, INSERT ON access.*</query></grants>
  </loopback_only>
  <elsewhere_only>
    <password>elsewhere_only-secret</password>
    <networks><ip>192.0.2.1</ip></networks>
    <grants><query>GRANT SELECT, INSERT ON access.*</query></grants>
  </elsewhere_only>
  <policed>
    <password>policed-secret</password>
    <grants><query>GRANT SELECT ON access.*</query></grants>
    <databases>
      <access>
        <policed><filter>k = 1</filter></policed>
        <tenants><filter>id = 'a'</filter></tenants>
        <covered><filter>k = 1</filter></covered>
        <table name="covered$changelog"><filter>k = 1</filter></table>
      </access>
    </databases>
  </policed>
  <listener>
    <password>listener-secret</password>
    <grants><query>GRANT SYSTEM LISTEN ON *.*</query></grants>
  </listener>
  <nobody>
    <password>nobody-secret</password>
    <grants><query>GRANT SHOW DATABASES ON nothing.*</query></grants>
  </nobody>
</users>
